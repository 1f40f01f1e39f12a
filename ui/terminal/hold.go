package terminal

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine/status"
)

func (w *buffer) hold(opening string, h status.Placed) {
	w.paint(cyan, opening, h.String())
	if !h.Until.IsZero() {
		w.add(" until ", Time(h.Until), " (", span(time.Until(h.Until)), ")")
	}
	if h.By != "" {
		w.paint(plain, " by ", h.By)
	}
	if h.Reason != "" {
		w.paint(plain, ": ", h.Reason)
	}
	w.add("\n")
}

// Held writes a hold that has just been placed.
func Held(out io.Writer, h status.Placed, covered int) error {
	return compose(out, func(w *buffer) {
		w.hold("Holding ", h)
		if covered > 0 {
			w.add("It covers ", plural(covered, "resource"), " now.\n")
		} else {
			w.add("Nothing runs there now. It binds whatever starts.\n")
		}
	})
}

// Lifting writes what will change on each host once holds are lifted.
func Lifting(out io.Writer, hosts []status.Answer) error {
	return compose(out, func(w *buffer) {
		for _, host := range hosts {
			for _, r := range host.Freed {
				w.paint(yellow, "~ ")
				w.paint(bold, r.Address)
				w.paintLine(plain, strings.TrimSuffix(" on "+host.Host, " on "), ": ", pendingAction(r))
				w.block(indent, r.Reason)
				w.changes(r.Changes)
			}
			for _, h := range host.Remaining {
				w.hold(strings.TrimPrefix(host.Host+": ", ": ")+"Still held: ", status.Placed{Hold: h})
			}
		}
		if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(a status.Answer) bool { return a.Freed != nil }) {
			if hosts[0].Running {
				w.add("Nothing will be overwritten.\n")
			} else {
				w.add("No agent is running, so what this overwrites is not known.\n")
			}
		}
	})
}

func pendingAction(r status.Resource) string {
	switch {
	case r.Removed:
		return "will be reverted"
	case r.Owed:
		return "will be refreshed"
	case r.Reason != "":
		return "will be tried again"
	}
	return "will change"
}

// Lifted writes a line for each hold.
func Lifted(out io.Writer, verb string, holds []status.Placed) error {
	return compose(out, func(w *buffer) {
		for _, h := range holds {
			w.paintLine(plain, verb, " the hold on ", h.String(), ".")
		}
	})
}
