//go:build unix

package test

import (
	"bufio"
	"os/exec"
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
