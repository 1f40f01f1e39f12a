package main

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// sandbox starts each process in an empty network namespace. Peers would otherwise
// send traffic: Facter, for one, asks cloud metadata addresses. The zero value
// isolates nothing.
type sandbox struct{ attributes syscall.SysProcAttr }

func newSandbox() (sandbox, error) {
	privileged := sandbox{syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}}
	unprivileged := sandbox{syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
	}}
	var err error
	for _, s := range []sandbox{privileged, unprivileged} {
		if err = s.command(context.Background(), "true").Run(); err == nil {
			return s, nil
		}
	}
	return sandbox{}, err
}

// command returns a command that the end of ctx kills, with all that it started.
func (s sandbox) command(ctx context.Context, argv ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.SysProcAttr = &s.attributes
	command.SysProcAttr.Setpgid = true
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}
