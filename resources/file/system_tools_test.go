package file

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

func withPrograms(t *testing.T, needs []string, test func(o *conformance.Operator)) {
	sandbox.Run(t, sandbox.Host{Needs: needs}, func() { test(conformance.Operate(t, Kinds)) })
}

func TestCronRunsJobsAsTheyAreWritten(t *testing.T) {
	withPrograms(t, []string{"/usr/sbin/cron"}, func(o *conformance.Operator) {
		o.Sh("rm -rf /etc/cron.d /etc/crontab /var/spool/cron/crontabs/*; mkdir /etc/cron.d; mkdir -m 777 /run/out")
		env := map[string]string{"A": `50% "b" 'c' \d # e=é`, "EMPTY": "", "LONG": strings.Repeat("x", 993), "MAILTO": ""}
		commands := []string{
			"echo 100% '%s' é # note", `printf '%s\n' 'a\%b' "\\"`, "echo one\necho 'two\n* * * * * root three'", `echo "$A|${EMPTY-unset}|$LONG"`, "echo 'cr\r9'",
		}
		var program, assignments strings.Builder
		for name, value := range env {
			fmt.Fprintf(&assignments, "%s = %q\n", name, value)
			t.Setenv(name, value)
		}
		var changes []string
		for i, command := range commands {
			command = strings.ReplaceAll(fmt.Sprintf("exec >/run/out/%d; %s", i, command), "${", "$${")
			fmt.Fprintf(&program, "resource \"cron\" \"j%d\" {\nname = \"j%[1]d\"\nschedule = \"@reboot\"\nuser = \"nobody\"\ncommand = %q\nenv = {\n%s}\n}\n",
				i, command, &assignments)
			changes = append(changes, "changed cron")
		}
		o.Write(program.String()).Apply(changes...)
		daemon := exec.CommandContext(t.Context(), "/usr/sbin/cron", "-f")
		err := daemon.Start()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = daemon.Wait() }) // it is killed
		for i, command := range commands {
			want := o.Says(command)
			o.Until(command, func() bool {
				got, _ := os.ReadFile(fmt.Sprint("/run/out/", i)) // it may not have run yet
				return want != "" && strings.TrimSpace(string(got)) == want
			})
		}
	})
}

func installScript(o *conformance.Operator, path, script string) {
	o.Sh("rm -f " + path)
	err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755)
	if err != nil {
		o.Fatal(err)
	}
}

// Like mount.efs, this helper mounts another type, by another name, with other options.
func TestMountByAHelper(t *testing.T) {
	withPrograms(t, nil, func(o *conformance.Operator) {
		installScript(o, "/sbin/mount.tunnel", `echo "$*" >/run/asked; exec mount -t tmpfs 127.0.0.1:/ "$2"`)
		through := func(device, state string) string {
			return mountOf(`type = "tunnel"`, `options = ["tls"]`, `device = "`+device+`"`, `state = "`+state+`"`)
		}
		o.Write(through("fs-1:/", "present")).Apply("changed mount.it")
		o.Apply()
		o.Sh("umount /run/point; mount /run/point") // as a boot does
		o.Apply()
		o.Write(through("fs-2:/", "present")).Apply("failed mount.it .*unmount it first")
		o.Write(through("fs-1:/", "unmounted")).Apply("changed mount.it")
		o.Sh("! mountpoint /run/point")
	})
}

// A tmpfs by its name stands for systemd's autofs, which few containers' kernels offer.
func TestMountOnDemand(t *testing.T) {
	withPrograms(t, nil, func(o *conformance.Operator) {
		const arm = "mount -t tmpfs systemd-1 /run/point"
		installScript(o, "/usr/bin/systemctl", `case "$*" in
			"stop -- run-point.automount") umount /run/point;; "start -- run-point.automount") `+arm+`;; *) exit 1;; esac`)
		const sources = "findmnt -rno SOURCE --mountpoint /run/point"
		present := mountOf(`device = "data"`, `type = "ramfs"`, `options = ["x-systemd.automount", "noexec"]`)
		o.Write(present).Apply("changed mount.it")
		o.Sh("umount /run/point;" + arm) // as a boot does
		o.Apply()
		o.Expect(sources, "systemd-1")
		o.Sh("mount /run/point") // as a use does
		o.Apply()
		o.Revert("reverted mount.it")
		o.Sh("test ! -e /run/point; mkdir /run/point;" + arm)

		o.Write(mountOf(`state = "absent"`)).Apply("changed mount.it")
		o.Expect(sources, "")
		o.Revert("reverted mount.it")
		o.Expect(sources, "systemd-1")
	})
}
