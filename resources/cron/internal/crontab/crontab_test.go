package crontab

import (
	"os/exec"
	"strings"
	"testing"
)

func TestSchedules(t *testing.T) {
	for schedule, problem := range map[string]string{
		"@reboot": "", "0 0 * * 7": "", "*/15 2-5,22 1 JAN-mar mon-fri": "", "0-59/2 * * * *": "",
		"": "neither", "@every 5m": "neither", "* * * * * *": "neither", "* * * * *\nx": "neither",
		"60 * * * *": "minute", "* * 0 * *": "day of the month", "* * ? * *": "day of the month", "* * * 13 *": "month",
		"* * * * monday": "day of the week", "*/0 * * * *": "a step is", "5/2 * * * *": "5-59/2", "* 22-2 * * *": "backwards", "1,,2 * * * *": "minute",
	} {
		if err := CheckSchedule(schedule); (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v, want %q", schedule, err, problem)
		}
	}
}

// The daemons agree only on what a backslash before a % means, so nothing else may count.
func TestTheShellGetsTheCommandAsWritten(t *testing.T) {
	for _, command := range []string{
		"echo 100% '%s'", `printf '%s\n' 'a\%b' "\\" '\134'`, "echo one\necho 'two\n* * * * * root three' # note\necho %",
		"cat <<E\n$((7 % 4))1\nE", "echo 'cr\r9'",
	} {
		spelt, err := Command(command)
		if err != nil || strings.ContainsAny(strings.ReplaceAll(spelt, `\%`, ""), "%\n\r") || strings.Contains(spelt, `\\`) {
			t.Fatalf("%q is spelt %q: %v", command, spelt, err)
		}
		want, _ := exec.Command("/bin/sh", "-c", command).Output()
		got, err := exec.Command("/bin/sh", "-c", strings.ReplaceAll(spelt, `\%`, "%")).Output()
		if err != nil || string(got) != string(want) {
			t.Errorf("%q prints %q, want %q: %v", spelt, got, want, err)
		}
	}
	if _, err := Command(strings.Repeat("%", 500)); err == nil {
		t.Error("a command past cron's limit is accepted")
	}
}

func TestVariables(t *testing.T) {
	for value, want := range map[string]string{"": `A=""`, "50% b": "A=50% b", "b ": "", `"b"`: "", "a\nb": ""} {
		if got, err := Variable("A", value); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", value, got, err, want)
		}
	}
}
