package cron

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
	"github.com/tend/tend/resources/internal/sandbox"
)

func TestCronConforms(t *testing.T) {
	conformance.Check(t, "cron", hosttest.InDirectory(t, Kinds(), `
		resource "cron" "job" {
		  name      = "job"
		  directory = "host"
		  schedule  = "@daily"
		  command   = "true"
		}
		resource "cron" "gone" {
		  name      = "gone"
		  directory = "host"
		  state     = "absent"
		}`,
		"echo old > host/gone", "chmod 666 host/job", map[string]string{"job": "644 #.*\n@daily root true\n"}))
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

func withPrograms(t *testing.T, needs []string, test func(o *conformance.Operator)) {
	sandbox.Run(t, sandbox.Host{Needs: needs}, func() { test(conformance.Operate(t, Kinds)) })
}
