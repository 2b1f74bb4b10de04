package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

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

type pushCost struct {
	wall, cpu time.Duration
	// peakMB is 0 where there is no /proc.
	peakMB float64
}

// measurePush reads the peak from /proc, since rusage counts the parent's memory too.
func measurePush(b *testing.B, endpoint string, args ...string) (cost pushCost) {
	var output bytes.Buffer
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env, command.Stderr = b.TempDir(), append(harness.Environ(b, endpoint), "HOME="+b.TempDir()), &output
	started := time.Now()
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v\n%s", err, &output)
			}
			cost.wall, cost.cpu = time.Since(started), command.ProcessState.UserTime()+command.ProcessState.SystemTime()
			return cost
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			var kibibytes float64
			if _, err := fmt.Sscan(line, &kibibytes); err == nil {
				cost.peakMB = kibibytes * 1024 / 1e6
			}
		}
	}
}

// BenchmarkPushBesideCrane pushes 500 MB to a docker-registry on loopback with each tool in turn, and reports the median ratio.
func BenchmarkPushBesideCrane(b *testing.B) {
	crane := harness.Need(b, "crane")
	for _, prefix := range []string{"oci:", "docker-archive:"} {
		b.Run(strings.TrimSuffix(prefix, ":"), func(b *testing.B) {
			registry, path := imagetest.StartRegistry(b), writeLargeImage(b, 500e6, prefix == "oci:")
			var walls, cpus []float64
			for round := 0; b.Loop(); round++ {
				var costs [2]pushCost
				tools := [2][]string{{binary, "push", prefix + path}, {crane, "push", path}}
				for _, i := range []int{round % 2, 1 - round%2} {
					costs[i] = measurePush(b, harness.ClosedEndpoint, append(tools[i], fmt.Sprintf("%s/tool%d/round%d:v1", registry, i, round))...)
				}
				b.Logf("firstgo %+v, crane %+v", costs[0], costs[1])
				walls, cpus = append(walls, costs[0].wall.Seconds()/costs[1].wall.Seconds()), append(cpus, costs[0].cpu.Seconds()/costs[1].cpu.Seconds())
			}
			b.ReportMetric(slices.Sorted(slices.Values(walls))[len(walls)/2], "time/crane")
			b.ReportMetric(slices.Sorted(slices.Values(cpus))[len(cpus)/2], "cpu/crane")
		})
	}
}

// BenchmarkPushMemory pushes a docker archive of 2 GB, which has to be compressed, and reports peak resident memory.
func BenchmarkPushMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("memory is read from /proc")
	}
	source := "docker-archive:" + writeLargeImage(b, 2e9, false)
	b.Run("registry", func(b *testing.B) {
		for b.Loop() {
			b.ReportMetric(measurePush(b, harness.ClosedEndpoint, binary, "push", source, imagetest.StartRegistry(b)+"/app").peakMB, "MB")
		}
	})
	b.Run("ecr", func(b *testing.B) {
		for b.Loop() {
			server := httptest.NewServer(sandbox.Start(b, sim.Options{Dir: b.TempDir()}))
			b.Cleanup(server.Close)
			b.ReportMetric(measurePush(b, server.URL, binary, "push", "--create-repository", source, sim.DefaultAccount+".dkr.ecr.us-east-1.amazonaws.com/app").peakMB, "MB")
		}
	})
}
