package puppetrun

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/puppetcmd"
)

const (
	mostMessages   = 20
	longestMessage = 2000
)

// runLog follows what Puppet logs.
type runLog struct {
	progress func(percent int)
	dir      string

	percent     int
	foundLocked bool
	// errors are the first few.
	errors  []string
	printed puppetcmd.Printed
}

func (l *runLog) read(line string) {
	var entry struct {
		Level, Message, Source, File string
		Line                         int
	}
	if json.Unmarshal([]byte(line), &entry) != nil {
		l.printed.Add(line)
		return
	}
	var nth, total int
	switch entry.Level {
	case "info":
		_, err := fmt.Sscanf(entry.Message, "Starting to evaluate the resource (%d of %d)", &nth, &total)
		if percent := min(100*(nth-1)/max(total, 1), 99); err == nil && percent > l.percent {
			l.report(percent)
		}
	case "notice":
		l.foundLocked = l.foundLocked || strings.HasPrefix(entry.Message, "Run of Puppet configuration client already in progress")
	case "err", "alert", "emerg", "crit":
		if entry.File != "" && !strings.Contains(entry.Message, entry.File) {
			entry.Message += fmt.Sprintf(" (file: %s, line: %d)", entry.File, entry.Line)
		}
		if entry.Source != "Puppet" {
			entry.Message = entry.Source + ": " + entry.Message
		}
		if text := l.clean(entry.Message); len(l.errors) < mostMessages && !slices.Contains(l.errors, text) {
			l.errors = append(l.errors, text)
		}
	}
}

func (l *runLog) report(percent int) {
	l.percent = percent
	if l.progress != nil {
		l.progress(percent)
	}
}

// clean bounds a message, and takes the run's temporary directory out of it.
func (l *runLog) clean(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(text, l.dir+"/", ""))
	if len(text) > longestMessage {
		text = text[:longestMessage] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
