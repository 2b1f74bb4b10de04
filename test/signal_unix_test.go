//go:build unix

package test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

func TestASignalledRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
			"template.yaml": "Resources:\n  Slow: {Type: AWS::SQS::Queue, Metadata: {Sandbox: {Seconds: 5}}}\n",
		})
		env, args := harness.Environ(t, harness.ClosedEndpoint), []string{"sam", "deploy", "--sandbox", "--stack-name", "slow"}
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Dir, command.Env = dir, env
		stderr, _ := command.StderrPipe()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		var said strings.Builder
		for lines := bufio.NewScanner(stderr); lines.Scan(); said.WriteString(lines.Text() + "\n") {
			if strings.Contains(lines.Text(), "stack slow: CREATE_IN_PROGRESS") {
				_ = command.Process.Signal(signal)
			}
		}
		if status := statusOf(command.Wait()); status != want || (want > 0 && !strings.Contains(said.String(), "CloudFormation is still creating stack slow")) {
			t.Fatalf("%v: exit status %d:\n%s", signal, status, &said)
		}
		if next := firstgo(t, 0, dir, env, args...); !strings.Contains(next.stderr, "attaching") || !strings.Contains(next.stdout, " verified") {
			t.Errorf("after %v: %s", signal, next)
		}
	}
}

// Ctrl-C on "firstgo deploy 2>&1 | tee log" closes the pipe too, and so does a dropped connection.
func TestTerraformSavesItsStateWhenTheReaderGoesAway(t *testing.T) {
	t.Parallel()
	harness.Need(t, "tofu")
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"firstgo.yaml": "version: 1\nunits:\n  slow: {terraform: {dir: ., tool: tofu}}\n",
		"main.tf":      "resource \"terraform_data\" \"slow\" {\n  provisioner \"local-exec\" { command = \"touch begun; exec sleep 60\" }\n}\n",
	})
	command := exec.CommandContext(t.Context(), binary, "deploy", "--yes")
	command.Dir, command.Env = dir, harness.Environ(t, harness.ClosedEndpoint)
	output, _ := command.StderrPipe()
	command.Stdout = command.Stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); !exists(filepath.Join(dir, "begun")); {
		if !lines.Scan() {
			t.Fatalf("the run ended before the apply: %v", command.Wait())
		}
	}
	_ = output.Close()
	_ = command.Process.Signal(syscall.SIGHUP)
	_ = command.Process.Signal(syscall.SIGINT)
	status := statusOf(command.Wait())
	if state, _ := os.ReadFile(filepath.Join(dir, "terraform.tfstate")); status <= 128 || !strings.Contains(string(state), `"tainted"`) {
		t.Errorf("exit status %d, and the state %q", status, state)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	readOnly, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), binary, "schema")
	command.Stdout, command.Stderr = readOnly, &stderr
	if status := statusOf(command.Run()); status != 1 || !strings.Contains(stderr.String(), "could not be written") {
		t.Errorf("exit status %d: %s", status, &stderr)
	}
}
