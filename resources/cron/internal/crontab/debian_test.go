package crontab

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// debianAccepts has crontab check a line. With -n it installs nothing.
func debianAccepts(t *testing.T) func(line string) bool {
	accepts := func(line string) bool {
		command := exec.Command("crontab", "-n", "-")
		command.Stdin = strings.NewReader(line + "\n")
		return command.Run() == nil
	}
	_, err := os.Stat("/usr/share/doc/cron/copyright") // in cronie, -n does something else
	if err != nil || !accepts("* * * * * true") {
		t.Skip("Debian's crontab is not installed, or has no -n")
	}
	return accepts
}

func TestSchedulesAgreeWithDebiansCron(t *testing.T) {
	accepts := debianAccepts(t)
	schedules := append([]string{"@Daily", "@every 5m", "@often", "0\t0  * * *"}, nicknames...)
	for i := range fields {
		for _, item := range strings.Fields(`0 1 007 7 8 12 13 23 24 31 32 59 60 256 -1 +1 1- 1-5 0-7 1-60 1,2 1, ,1 1,,2 *,1 */1 */0 */24 */60 */1000
			*/ */-1 */5,7 1/2 1-5/2 1-5/70 1-5/mon ? L 5x jan DEC jan-mar/2 feb,4 january sun Sat mon-fri 1-fri sat-7 monday tues`) {
			words := slices.Repeat([]string{"*"}, len(fields))
			words[i] = item
			schedules = append(schedules, strings.Join(words, " "))
		}
	}
	for _, schedule := range schedules {
		err := CheckSchedule(schedule)
		if want := accepts(schedule + " true"); (err == nil) != want {
			t.Errorf("%q: got %v, and cron accepts it: %t", schedule, err, want)
		}
	}
	for _, misread := range []string{"* 22-2 * * *", "* * * * fri-sun", "* * * * 1#2", "1~5 * * * *", "*-5 * * * *"} {
		if CheckSchedule(misread) == nil || !accepts(misread+" true") {
			t.Errorf("%q is no longer what cron accepts and tend refuses", misread)
		}
	}
}

func TestLongestCommandIsDebians(t *testing.T) {
	accepts := debianAccepts(t)
	for _, length := range []int{maxLength, maxLength + 1} {
		command := strings.Repeat("x", length)
		_, err := Command(command)
		if (err == nil) != accepts("@daily "+command) {
			t.Errorf("cron does not agree on %d bytes: %v", length, err)
		}
	}
}
