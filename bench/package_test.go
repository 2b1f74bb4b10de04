package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// BenchmarkPackage compares with zip -6: with no cache, with no change, and after
// an edit. It works on copies of PACKAGE_BENCH_TREE, or else of the go command's sources.
func BenchmarkPackage(b *testing.B) {
	binary, zip, original := build(b), harness.Need(b, "zip"), os.Getenv("PACKAGE_BENCH_TREE")
	if original == "" {
		original = filepath.Join(strings.TrimSpace(measure(b, ".", nil, "go", "env", "GOROOT").stdout), "src", "cmd")
	}
	for _, size := range []struct{ copies, rounds int }{{1, 3}, {10, 1}} {
		b.Run(fmt.Sprintf("%dx", size.copies), func(b *testing.B) {
			tree := b.TempDir()
			measure(b, tree, nil, "cp", "-RL", "--no-preserve=mode", original, "0")
			for i := 1; i < size.copies; i++ {
				measure(b, tree, nil, "cp", "-Rl", "0", fmt.Sprint(i))
			}
			measure(b, tree, nil, "tar", "cf", filepath.Join(b.TempDir(), "warm.tar"), "0") // the first reader also pays for access times
			time.Sleep(2200 * time.Millisecond)                                             // newer files are always read again

			costs := map[string]rounds{}
			for round := range size.rounds {
				env, out := offline(b, harness.ClosedEndpoint), b.TempDir()
				for _, name := range []string{"cold", "unchanged", "edit"} {
					if name == "edit" {
						harness.WriteFiles(b, tree, map[string]string{"edited.txt": fmt.Sprint(round)})
					}
					costs[name] = append(costs[name], measure(b, tree, env, binary, "package", ".", "--no-size-limit", "-o", filepath.Join(out, "ours.zip")))
				}
				costs["zip"] = append(costs["zip"], measure(b, tree, env, zip, "-qr", "-6", filepath.Join(out, "theirs.zip"), "."))
			}
			for _, name := range []string{"cold", "edit", "unchanged"} {
				show(b, name, costs[name], map[string]rounds{"zip": costs["zip"]})
			}
		})
	}
}
