//go:build linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// BenchmarkPackageAgainstZip reports the CPU time of firstgo package as a share
// of that of zip -6: with no cache, with no change, and after an edit. It works
// on a copy of PACKAGE_BENCH_TREE, or else of Go's own sources.
func BenchmarkPackageAgainstZip(b *testing.B) {
	zip, original := harness.Need(b, "zip"), os.Getenv("PACKAGE_BENCH_TREE")
	if original == "" {
		root, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			b.Fatal(err)
		}
		original = filepath.Join(strings.TrimSpace(string(root)), "src")
	}
	tree := filepath.Join(b.TempDir(), "tree")
	if output, err := exec.Command("cp", "-RL", "--no-preserve=mode", original, tree).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	time.Sleep(2200 * time.Millisecond) // newer files are always read again

	cpu, sizes, peak := map[string]time.Duration{}, map[string]int64{}, int64(0)
	for round := 0; b.Loop(); round++ {
		env, out := harness.Environ(b, harness.ClosedEndpoint), b.TempDir()
		measure := func(name, output string, args ...string) {
			command := exec.Command(args[0], args[1:]...)
			command.Dir, command.Env = tree, env
			said, err := command.CombinedOutput()
			info, statErr := os.Stat(output)
			if err != nil || statErr != nil {
				b.Fatalf("%v: %s", err, said)
			}
			// The best round, since the first reader of a new copy also pays for its access times.
			if used := command.ProcessState.UserTime() + command.ProcessState.SystemTime(); round == 0 || used < cpu[name] {
				cpu[name] = used
			}
			sizes[name], peak = info.Size(), max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		}
		ours, theirs := filepath.Join(out, "firstgo.zip"), filepath.Join(out, "zip.zip")
		for _, name := range []string{"cold", "unchanged", "edit"} {
			if name == "edit" {
				harness.WriteFiles(b, tree, map[string]string{"edited.txt": fmt.Sprint(round)})
			}
			measure(name, ours, binary, "package", ".", "--no-size-limit", "-o", ours)
		}
		measure("zip", theirs, zip, "-qr", "-6", theirs, ".")
	}
	for _, name := range []string{"cold", "unchanged", "edit"} {
		b.ReportMetric(float64(cpu[name])/float64(cpu["zip"]), name+"-cpu/zip")
	}
	b.ReportMetric(float64(sizes["edit"])/float64(sizes["zip"]), "size/zip")
	b.ReportMetric(float64(peak)/1000, "peak-MB")
	b.ReportMetric(0, "ns/op")
}
