//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the program its own session, and so its own group. Ctrl-C then
// reaches it once, through us, and a prompt on /dev/tty fails instead of hanging.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// interrupt signals the program alone. Terragrunt passes a signal on, and
// Terraform takes a second one as an order to quit without saving.
func interrupt(p *os.Process) { _ = p.Signal(syscall.SIGINT) }

func terminate(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }

func kill(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
