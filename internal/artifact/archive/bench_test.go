package archive

import (
	"fmt"
	"testing"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
)

// BenchmarkTwentyUnchangedFunctions is this package's share of a deploy with no change.
func BenchmarkTwentyUnchangedFunctions(b *testing.B) {
	dir := b.TempDir()
	var specs []Spec
	for n := range 20 {
		specs = append(specs, of(tree(b, files{"app.py": prose(uint64(n), 500), "util.py": fmt.Sprint(n)})))
	}
	deploy := func() {
		c := cache.Open(dir)
		defer c.Close(b.Context())
		for _, spec := range specs {
			_, err := Make(b.Context(), c, spec)
			must(b, err)
		}
	}
	deploy()
	for b.Loop() {
		deploy()
	}
}
