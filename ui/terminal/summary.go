package terminal

import (
	"fmt"

	"github.com/tend/tend/engine/event"
)

// totals is a summary with what only its events tell.
type totals struct {
	event.Summary
	// departed counts the events of resources that left the program, which are
	// not among its Resources.
	departed int
}

func (w *buffer) summary(s totals, mode Mode) {
	colour := green
	if s.Failed+s.Blocked > 0 {
		colour = red
	}
	w.paintLine(bold+colour, summaryText(s, mode), ".")
}

func summaryText(s totals, mode Mode) string {
	switch mode {
	case Plan:
		return planSummary(s)
	case Revert:
		return fmt.Sprintf("Reverted: %s, %d failed, %d blocked", plural(s.Reverted, "resource"), s.Failed, s.Blocked) +
			ifAny(s.Unmanaged, "kept") + ifAny(s.Held, "held")
	}
	return fmt.Sprintf("Converged: %s, %d changed, %d failed, %d blocked", plural(s.Resources, "resource"), s.Changed, s.Failed, s.Blocked) +
		ifAny(s.Reverted, "reverted") + ifAny(s.Planned, "would change") + ifAny(s.Unknown, "unknown") + ifAny(s.Unmanaged, "unmanaged") + ifAny(s.Held, "held")
}

func planSummary(s totals) string {
	busy := s.Planned + s.Unknown + s.Failed + s.Blocked
	if busy == 0 {
		return "No changes"
	}
	return fmt.Sprintf("Plan: %d to change", s.Planned) + ifAny(s.Unknown, "unknown") +
		fmt.Sprintf(", %d unchanged", max(s.Resources-busy+s.departed, 0)) +
		ifAny(s.Failed, "failed") + ifAny(s.Blocked, "blocked") + ifAny(s.Unmanaged, "unmanaged")
}

func ifAny(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}
