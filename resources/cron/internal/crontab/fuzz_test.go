package crontab

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func FuzzSchedule(f *testing.F) {
	f.Add("*/5 0-23/2 1,15 jan-DEC 7")
	f.Add("@reboot")
	grammar := regexp.MustCompile(`^(@[a-z]+|[\w*/,-]+( [\w*/,-]+){4})$`)
	f.Fuzz(func(t *testing.T, schedule string) {
		if CheckSchedule(schedule) == nil && !grammar.MatchString(strings.Join(strings.Fields(schedule), " ")) {
			t.Fatal("it is accepted")
		}
	})
}

// asTheShellGetsIt does to a command what cron and then printf do.
func asTheShellGetsIt(t *testing.T, spelt string) string {
	if strings.ContainsAny(strings.ReplaceAll(spelt, `\%`, ""), "%\r\n\x00") {
		t.Fatalf("cron would cut %q", spelt)
	}
	format, escaped := strings.CutPrefix(spelt, `eval "$(printf ' `)
	if !escaped || !regexp.MustCompile(`\\\d`).MatchString(format) {
		return strings.ReplaceAll(spelt, `\%`, "%")
	}
	if format = strings.TrimSuffix(format, `')"`); strings.Contains(format, "'") {
		t.Fatalf("the quotes of %q end early", spelt)
	}
	return regexp.MustCompile(`\\[0-7]{3}`).ReplaceAllStringFunc(format, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string(rune(code))
	})
}

func FuzzCommand(f *testing.F) {
	f.Add("date +%F")
	f.Add("printf '%s\\n' a\necho \\045\r\n")
	f.Fuzz(func(t *testing.T, command string) {
		spelt, err := Command(command)
		if err != nil {
			return
		}
		if got := asTheShellGetsIt(t, spelt); strings.TrimSpace(got) != strings.TrimSpace(command) {
			t.Fatalf("%q runs %q", spelt, got)
		}
	})
}
