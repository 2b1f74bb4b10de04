package archive

import (
	"archive/zip"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/test/harness"
)

type files = map[string]string

func tree(t testing.TB, content files) string { return harness.WriteFiles(t, t.TempDir(), content) }

func newCache(t testing.TB) *cache.Cache {
	c := cache.Open(t.TempDir())
	t.Cleanup(func() { c.Close(t.Context()) })
	return c
}

func of(paths ...string) (spec Spec) {
	for _, path := range paths {
		spec.Sources = append(spec.Sources, Source{Path: path})
	}
	return spec
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustMake(t testing.TB, c *cache.Cache, spec Spec) *Zip {
	t.Helper()
	z, err := Make(t.Context(), c, spec)
	must(t, err)
	data, err := os.ReadFile(z.Path)
	must(t, err)
	if sha256.Sum256(data) != z.SHA256 || int64(len(data)) != z.Size {
		t.Fatal("the digest or the size is not that of the file")
	}
	return z
}

// unzip reads a zip with the standard library, which checks every checksum.
func unzip(t testing.TB, path string) files {
	t.Helper()
	reader, err := zip.OpenReader(path)
	must(t, err)
	defer reader.Close()
	found := files{}
	for _, f := range reader.File {
		content, err := f.Open()
		must(t, err)
		data, err := io.ReadAll(content)
		must(t, err)
		found[f.Name] = string(data)
	}
	if len(found) != len(reader.File) {
		t.Fatal("a name is in the zip twice")
	}
	return found
}

func wantHolds(t testing.TB, z *Zip, want files) {
	t.Helper()
	if diff := cmp.Diff(want, unzip(t, z.Path)); diff != "" {
		t.Fatalf("the zip differs (-want +got):\n%.2000s", diff)
	}
}

// prose is text that compresses about as source code does.
func prose(seed uint64, size int) string {
	random := rand.NewPCG(seed, 0)
	words := strings.Fields("func return if err != nil { } ( ) := for range const name value index 0 1 42 , . the a zip file")
	var text strings.Builder
	for text.Len() < size {
		n := random.Uint64()
		text.WriteString(words[n%uint64(len(words))])
		text.WriteByte(" \n\t    abcdefghijklmnopqrstuvwxyz"[n>>32%(7+seed%27)])
	}
	return text.String()[:size]
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestZipHoldsTheSourceColdOrWarm(t *testing.T) {
	content := files{
		"app.py": "print(1)\n", "empty": "", "lib/a.py": prose(1, 9000), "lib-b.py": prose(2, 70_000), "größe/数据": "x",
		"edge/exact": strings.Repeat("e", chunkSize), "edge/over": strings.Repeat("o", chunkSize+1), "edge/noise": noise(1, 2*chunkSize),
	}
	dir, c := tree(t, content), newCache(t)
	first := mustMake(t, c, of(dir))
	wantHolds(t, first, content)
	if again := mustMake(t, c, of(dir)); first.Cached || !again.Cached || again.SHA256 != first.SHA256 {
		t.Fatalf("first cached %v, second cached %v", first.Cached, again.Cached)
	}

	content["app.py"] = "print(2)\n"
	must(t, os.WriteFile(filepath.Join(dir, "app.py"), []byte(content["app.py"]), 0o666))
	warm := mustMake(t, c, of(dir))
	wantHolds(t, warm, content)
	if warm.SHA256 != mustMake(t, newCache(t), of(dir)).SHA256 {
		t.Fatal("warm differs from cold")
	}
}
