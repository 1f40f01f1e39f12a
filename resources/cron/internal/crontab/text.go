package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxLength is the longest command or variable that the daemons read whole.
const maxLength = 998

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Command spells a shell command so that the shell gets it unchanged. To cron a %
// is a line end, and a line end cannot be written at all. The daemons disagree on
// backslashes, so a command with either travels in printf's octal escapes.
func Command(command string) (string, error) {
	command = strings.TrimLeft(strings.TrimRight(command, "\n"), " \t")
	spelt := strings.ReplaceAll(command, "%", `\%`)
	if strings.ContainsAny(command, "\\\n\r") {
		escapes := strings.NewReplacer(`\`, `\134`, "%", `\045`, "'", `\047`, "\n", `\012`, "\r", `\015`)
		spelt = `eval "$(printf ' ` + escapes.Replace(command) + `')"` // the space keeps it from being an option
	}
	switch {
	case strings.TrimSpace(command) == "":
		return "", errors.New("it is empty")
	case strings.Contains(command, "\x00"):
		return "", errors.New("it holds a NUL character")
	case len(spelt) > maxLength:
		return "", fmt.Errorf("it takes %d bytes in a crontab, and cron's limit is %d: put it in a script", len(spelt), maxLength)
	}
	return spelt, nil
}

// Variable spells an assignment. Cron has no escapes, and Debian's trims blanks and
// quotes even within quotes.
func Variable(name, value string) (string, error) {
	switch {
	case !variableName.MatchString(name):
		return "", fmt.Errorf("%q cannot name a variable: use letters, digits and underscores", name)
	case strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("the value of %s holds a line end or a NUL, which cron cannot read", name)
	case value == "":
		return name + `=""`, nil
	case strings.Trim(value, " \t") != value || value[0] == '"' || value[0] == '\'':
		return "", fmt.Errorf("cron would trim the value of %s, which starts with a quote or has a blank at an end", name)
	case len(name)+1+len(value) > maxLength:
		return "", fmt.Errorf("%s is longer than cron's limit of %d bytes", name, maxLength)
	}
	return name + "=" + value, nil
}
