package bench

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

// writeLargeImage streams an image of 26 layers to disk, each a quarter of what is left of size.
// It returns an OCI layout if packed, and otherwise a docker archive with plain layers.
func writeLargeImage(b *testing.B, size int64, packed bool) string {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	const oci = "application/vnd.oci.image."
	dir := b.TempDir()
	check(os.MkdirAll(filepath.Join(dir, "blobs", "sha256"), 0o777))
	put := func(kind string, fill func(io.Writer)) map[string]any {
		file, err := os.Create(filepath.Join(dir, "draft"))
		check(err)
		sum := sha256.New()
		fill(io.MultiWriter(file, sum))
		info, err := file.Stat()
		check(err)
		check(file.Close())
		digest := fmt.Sprintf("sha256:%x", sum.Sum(nil))
		check(os.Rename(file.Name(), filepath.Join(dir, imagetest.BlobPath(digest))))
		return map[string]any{"mediaType": oci + kind, "digest": digest, "size": info.Size()}
	}
	document := func(value any) func(io.Writer) { return func(w io.Writer) { check(json.NewEncoder(w).Encode(value)) } }

	var layers []any
	var diffIDs, paths []string
	for i := range 26 {
		layer := put("layer.v1.tar+gzip", func(w io.Writer) {
			if packed {
				stored, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
				defer stored.Close()
				w = stored
			}
			plain := sha256.New()
			_, err := io.CopyN(io.MultiWriter(w, plain), rand.NewChaCha8([32]byte{byte(i)}), size/4)
			check(err)
			diffIDs = append(diffIDs, fmt.Sprintf("sha256:%x", plain.Sum(nil)))
		})
		layers, paths, size = append(layers, layer), append(paths, imagetest.BlobPath(layer["digest"].(string))), size-size/4
	}
	config := put("config.v1+json", document(map[string]any{"os": "linux", "architecture": "amd64", "rootfs": map[string]any{"type": "layers", "diff_ids": diffIDs}}))
	if packed {
		manifest, _ := json.Marshal(put("manifest.v1+json", document(map[string]any{"schemaVersion": 2, "mediaType": oci + "manifest.v1+json", "config": config, "layers": layers})))
		return harness.WriteFiles(b, dir, map[string]string{"oci-layout": `{"imageLayoutVersion":"1.0.0"}`, "index.json": `{"schemaVersion":2,"manifests":[` + string(manifest) + `]}`})
	}
	list, _ := json.Marshal([]any{map[string]any{"Config": imagetest.BlobPath(config["digest"].(string)), "Layers": paths}})
	file, err := os.Create(filepath.Join(b.TempDir(), "image.tar"))
	check(err)
	archive := tar.NewWriter(file)
	check(archive.AddFS(os.DirFS(harness.WriteFiles(b, dir, map[string]string{"manifest.json": string(list)}))))
	check(archive.Close())
	check(file.Close())
	check(os.RemoveAll(dir))
	return file.Name()
}

// BenchmarkPush pushes an OCI layout to a docker-registry on loopback, with each tool in turn.
func BenchmarkPush(b *testing.B) {
	binary, crane, skopeo := build(b), harness.Need(b, "crane"), harness.Need(b, "skopeo")
	for _, size := range []struct{ megabytes, rounds int }{{200, 9}, {2000, 3}} {
		b.Run(fmt.Sprint(size.megabytes, "MB"), func(b *testing.B) {
			path := writeLargeImage(b, int64(size.megabytes)*1e6, true)
			names, costs := []string{"firstgo", "crane", "skopeo"}, map[string]rounds{}
			for turn := range size.rounds * len(names) {
				name := names[(turn+turn/len(names))%len(names)]
				b.Run("", func(b *testing.B) { // a new registry each time, so that no tool finds or mounts another's layers
					to := imagetest.StartRegistry(b) + "/app:v1"
					costs[name] = append(costs[name], measure(b, b.TempDir(), offline(b, harness.ClosedEndpoint), map[string][]string{
						"firstgo": {binary, "push", "oci:" + path, to},
						"crane":   {crane, "push", path, to},
						"skopeo":  {skopeo, "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:" + path, "docker://" + to},
					}[name]...))
					b.SkipNow() // its row comes below
				})
			}
			show(b, "layout", costs["firstgo"], map[string]rounds{"crane": costs["crane"], "skopeo": costs["skopeo"]})
		})
	}
}

// BenchmarkPushArchive pushes a docker archive of 2 GB, whose layers have to be compressed.
func BenchmarkPushArchive(b *testing.B) {
	binary, source := build(b), "docker-archive:"+writeLargeImage(b, 2e9, false)
	show(b, "registry", rounds{measure(b, b.TempDir(), offline(b, harness.ClosedEndpoint), binary, "push", source, imagetest.StartRegistry(b)+"/app")}, nil)
	server := httptest.NewServer(sandbox.Start(b, sim.Options{Dir: b.TempDir()}))
	b.Cleanup(server.Close)
	ecr := sim.DefaultAccount + ".dkr.ecr.us-east-1.amazonaws.com/app"
	show(b, "ecr", rounds{measure(b, b.TempDir(), offline(b, server.URL), binary, "push", "--create-repository", source, ecr)}, nil)
}
