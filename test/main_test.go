// Package test holds the end-to-end tests, which run the real binary.
package test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	// Imported so that the test cache notices a change in the product.
	_ "github.com/firstgo-dev/firstgo/internal/cli"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// binary is the firstgo under test, and checkout the root of this repository.
var binary, checkout string

func TestMain(m *testing.M) {
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "firstgo-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if checkout, err = filepath.Abs(".."); err != nil {
		return 0, err
	}
	if binary = filepath.Join(dir, "firstgo"); runtime.GOOS == "windows" {
		binary += ".exe"
	}
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../cmd/firstgo").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building firstgo: %w\n%s", err, output)
	}
	if err := os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// TestScripts runs scripts/*.txtar. Besides testscript's own commands they have:
//
//	exits N PROGRAM...  runs a program that must end with status N
//	need PROGRAM...     skips the script if a program is absent
//	moto                starts moto and points AWS_ENDPOINT_URL at it
//	example NAME DIR    copies examples/NAME to DIR
func TestScripts(t *testing.T) {
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	caches := strings.Split(strings.TrimSpace(string(goEnv)), "\n")
	testscript.Run(t, testscript.Params{
		Dir: "scripts",
		Setup: func(env *testscript.Env) error {
			scratch := filepath.Join(env.WorkDir, ".tmp")
			env.Vars = append(env.Vars, harness.OfflineAWS(harness.ClosedEndpoint)...)
			env.Vars = append(env.Vars, "HOME="+scratch, "FIRSTGO_CACHE_DIR="+filepath.Join(scratch, "cache"),
				"DOCKER_HOST=unix://"+filepath.Join(scratch, "none.sock"), "GOCACHE="+caches[0], "GOMODCACHE="+caches[1])
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if status := fmt.Sprint(statusOf(ts.Exec(args[1], args[2:]...))); status != args[0] {
					ts.Fatalf("exit status %s, want %s", status, args[0])
				}
			},
			"need": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, program := range args {
					harness.Need(ts.Value("t").(testing.TB), program)
				}
			},
			"moto": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("AWS_ENDPOINT_URL", harness.Moto(ts.Value("t").(testing.TB)))
			},
			"example": func(ts *testscript.TestScript, _ bool, args []string) {
				copyExample(ts.Value("t").(testing.TB), args[0], ts.MkAbs(args[1]))
			},
		},
	})
}

// copyExample copies an example, without what running it in place may have left there.
func copyExample(t testing.TB, name, dir string) string {
	t.Helper()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "examples", name))); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, ".firstgo")), os.RemoveAll(filepath.Join(dir, ".aws-sam"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

// outcome is how one run of the binary ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%s\nstderr:\n%s", o.status, o.stdout, o.stderr)
}

// firstgo runs the binary in dir, with env from harness.Environ, and fails the test unless it ends with want.
func firstgo(t testing.TB, want int, dir string, env []string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, &stdout, &stderr
	got := outcome{statusOf(command.Run()), stdout.String(), stderr.String()}
	if got.status != want {
		t.Fatalf("firstgo %s: want exit status %d, got %s", strings.Join(args, " "), want, got)
	}
	return got
}
