package engine

import (
	"fmt"
	"strings"
	"time"
)

// EventType names what happened.
type EventType string

// The types of event.
const (
	Joined     EventType = "joined"
	Loaded     EventType = "loaded"
	LoadFailed EventType = "load_failed"
	Planned    EventType = "planned"
	Changed    EventType = "changed"
	Progressed EventType = "progress"
	Retrying   EventType = "retrying"
	Failed     EventType = "failed"
	Waiting    EventType = "waiting"
	Blocked    EventType = "blocked"
	Reverted   EventType = "reverted"
	Unmanaged  EventType = "unmanaged"
	Warning    EventType = "warning"
	Converged  EventType = "converged"
)

// Event is something that people or scripts should hear of. It holds no secret,
// but its texts may hold any character.
type Event struct {
	Time    time.Time
	Type    EventType
	Address string
	// Manages names what the resource manages, such as a path or a package, if anything.
	Manages []Thing
	// Deployment is set by an agent that runs the program as one.
	Deployment string
	// Cause is why the resource ran, and Source the resource behind that: the one
	// that refreshed it, gave it new arguments, blocks it, must change before its plan is known,
	// or is left what it no longer manages.
	Cause, Source string
	// Unknown marks a plan that cannot be made yet.
	Unknown bool
	// Flapping marks one of many repairs in a row.
	Flapping bool
	// Took is how long the run took.
	Took    time.Duration
	Changes []Diff
	// Paths are those that the change touches, or would, as they really lead.
	Paths       []string
	Overwritten []Overwritten
	// Notes tell what else is worth knowing about a change.
	Notes []string
	// Message is the text of an error or a warning.
	Message     string
	Diagnostics Diagnostics
	Summary     Summary
	Step        Step
}

// Step is the state of a change under way, or of one of its parts.
type Step struct {
	// Item is the part, such as a host or a batch, and Status one word for its state.
	Item, Status string
	// Percent is left out if it is zero.
	Percent int
	Detail  string
}

// The causes that are not the scheduler's.
const (
	causeData       = "data"
	causeRemoved    = "removed"
	causeDependency = "dependency"
)

// Diff is one property that differs.
type Diff struct {
	// Field is the argument that the property belongs to, so that the values of a
	// sensitive one can be hidden.
	Field string
	// Item tells which part of the resource differs, if it has many.
	Item          string
	Before, After string
	// Text says that the values are lines to compare, as a file's content is.
	Text bool
	// Private says that the values are the content of a file that others cannot read.
	Private bool
	// Skipped counts the lines before both texts, if they are an excerpt.
	Skipped int

	sensitive bool
}

// Summary counts resources. Resources, Failed, Held and Blocked, which includes those
// that wait, are present totals. The others count events since the last summary.
type Summary struct {
	Resources, Failed, Blocked int
	Changed, Planned, Unknown  int
	Reverted, Unmanaged        int
	// Held counts the changes and reverts that a [Hold] keeps back.
	Held int
}

// Diagnostic is an error in a program.
type Diagnostic struct {
	Summary, Detail string
	// Address is the instance that was being evaluated, if any.
	Address string
	Place   Place
	// Excerpt is the line at Place, of which Width characters are at fault.
	Excerpt string
	Width   int
}

// Diagnostics is every error found in one pass.
type Diagnostics []Diagnostic

func (d Diagnostics) Error() string {
	lines := make([]string, len(d))
	for i, diagnostic := range d {
		lines[i] = strings.TrimSuffix(diagnostic.Summary+": "+diagnostic.Detail, ": ")
		if diagnostic.Place.File != "" {
			lines[i] = fmt.Sprintf("%s: %s", diagnostic.Place, lines[i])
		}
	}
	return strings.Join(lines, "\n")
}
