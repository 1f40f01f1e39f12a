package terminal

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tend/tend/engine"
)

const (
	// progressInterval is also the delay of the first line, so quick runs show none.
	progressInterval = 150 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// progressLine is the last line of a terminal, redrawn while there is work.
type progressLine struct {
	source  atomic.Pointer[func() engine.Progress]
	columns func() int // nil without a terminal

	due   <-chan time.Time // nil while there is no work
	since time.Time
	text  string
	shown string
}

func (l *progressLine) start() {
	if l.due == nil && l.columns != nil && l.source.Load() != nil {
		l.due, l.since = time.After(progressInterval), time.Now()
	}
}

func (l *progressLine) stop() { l.due, l.text = nil, "" }

// update asks for the progress. An idle agent is left alone until its next event.
func (l *progressLine) update(mode Mode) {
	progress := (*l.source.Load())()
	if mode == Run && len(progress.Running) == 0 {
		l.stop()
		return
	}
	l.due = time.After(progressInterval)
	if progress.Total > 0 {
		// The last column stays free, since some terminals wrap on reaching it.
		l.text = fit(describeProgress(progress, time.Since(l.since)), l.columns()-1)
	}
}

func describeProgress(progress engine.Progress, elapsed time.Duration) string {
	text := fmt.Sprintf("[%d/%d] %s", progress.Done, progress.Total, elapsed.Truncate(time.Second))
	if len(progress.Running) > 0 {
		text += " " + strings.ReplaceAll(oneLine(progress.Running[0]), "\t", " ")
	}
	if others := len(progress.Running) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}

func (l *progressLine) draw(o *output) {
	if l.text == l.shown {
		return
	}
	l.erase(o)
	l.shown = l.text
	if l.text != "" {
		o.to(o.err).paint(dim, l.text)
	}
}

func (l *progressLine) erase(o *output) {
	if l.shown != "" {
		o.to(o.err).add(eraseLine)
		l.shown = ""
	}
}
