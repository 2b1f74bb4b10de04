package test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

// fetchFromRegistry returns what a registry serves for a manifest or a blob.
func fetchFromRegistry(t *testing.T, address string) []byte {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil)
	request.Header.Set("Accept", "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", address, reply.Status, err)
	}
	return body
}

func TestPushToARealRegistry(t *testing.T) {
	t.Parallel()
	registry, dir := imagetest.StartRegistry(t), t.TempDir()
	env := append(harness.Environ(t, harness.ClosedEndpoint), "HOME="+dir, "FIRSTGO_STALL_TIMEOUT=1s")

	t.Run("from the daemon, through a stall", func(t *testing.T) {
		var stalled atomic.Bool
		var writes atomic.Int32
		relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet && r.Method != http.MethodHead {
				writes.Add(1)
			}
			if chunk := r.Header.Get("Content-Range"); chunk != "" && !strings.HasPrefix(chunk, "0-") && !stalled.Swap(true) {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return
			}
			relay.ServeHTTP(w, r)
		}))
		defer proxy.Close()
		host := strings.TrimPrefix(proxy.URL, "http://")
		img := imagetest.Random(imagetest.Spec{Layers: []int{9 << 20, 100, 0}})
		env := append(env, "DOCKER_HOST="+imagetest.StartDaemon(t, map[string]*imagetest.Image{"pdf:nightly": img}).Host)

		first := firstgo(t, 0, dir, env, "push", "docker-daemon:pdf:nightly", host+"/team/pdf:v1")
		raw := fetchFromRegistry(t, registry+"/v2/team/pdf/manifests/v1")
		if first.stdout != host+"/team/pdf@"+imagetest.Digest(raw)+"\n" ||
			!strings.Contains(first.stderr, "stalled") || !strings.Contains(first.stderr, "resuming at 8.4 MB") || strings.Contains(first.stderr, "\x1b") {
			t.Error(first)
		}
		var manifest struct{ Layers []struct{ Digest string } }
		if err := json.Unmarshal(raw, &manifest); err != nil || len(manifest.Layers) != 3 {
			t.Fatalf("%s: %v", raw, err)
		}
		for _, layer := range manifest.Layers {
			if imagetest.Digest(fetchFromRegistry(t, registry+"/v2/team/pdf/blobs/"+layer.Digest)) != layer.Digest {
				t.Errorf("%s is damaged", layer.Digest)
			}
		}

		writes.Store(0)
		second := firstgo(t, 0, dir, env, "push", "--json", "docker-daemon:pdf:nightly", host+"/team/pdf:v1")
		if !strings.Contains(second.stdout, `"sent_bytes":0,"changed":false`) || writes.Load() != 0 {
			t.Errorf("%d writes: %s", writes.Load(), second)
		}
	})

	t.Run("an index, and one platform of it by mounting", func(t *testing.T) {
		layout := imagetest.NewLayout(imagetest.Random(imagetest.Spec{}), imagetest.Random(imagetest.Spec{Architecture: "arm64"}))
		firstgo(t, 0, dir, env, "push", layout.Write(t), registry+"/all")
		copied := firstgo(t, 0, dir, env, "push", "--json", "--platform", "linux/arm64", registry+"/all", registry+"/one:v1")
		if imagetest.Digest(fetchFromRegistry(t, registry+"/v2/all/manifests/latest")) != layout.Digest ||
			imagetest.Digest(fetchFromRegistry(t, registry+"/v2/one/manifests/v1")) != layout.Members["arm64"] || !strings.Contains(copied.stdout, `"sent_bytes":0`) {
			t.Error(copied)
		}
	})
}

func TestPushRefusesBadInputAndRehearses(t *testing.T) {
	const repository = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/api"
	dir, layout := t.TempDir(), imagetest.NewLayout(imagetest.Random(imagetest.Spec{}))
	env, source := append(harness.Environ(t, harness.ClosedEndpoint), "HOME="+dir), layout.Write(t)
	for code, args := range map[string][]string{
		"bad-image-reference": {source, "team/api:v1"},
		"usage":               {repository, source},
		"bad-platform":        {source, repository, "--platform", "arm64"},
		"wrong-platform":      {source, repository, "--platform", "linux/arm64"},
		"no-daemon":           {"docker-daemon:api", repository},
		"image-not-found":     {"oci:absent", repository},
		"unsupported":         {source, "127.0.0.1:1/api", "--create-repository"},
		"sandbox-registry":    {source, "127.0.0.1:1/api", "--sandbox"},
	} {
		if got := firstgo(t, 2, dir, env, append([]string{"push"}, args...)...); !strings.Contains(got.stderr, "["+code+"]") {
			t.Errorf("want [%s], got %s", code, got)
		}
	}
	if got := firstgo(t, 0, dir, env, "push", "--sandbox", source, repository); got.stdout != repository+"@"+layout.Digest+"\n" {
		t.Error(got)
	}
	if got := firstgo(t, 0, dir, env, "push", "--sandbox", source, repository); !strings.Contains(got.stderr, "is already in") {
		t.Error(got)
	}
}
