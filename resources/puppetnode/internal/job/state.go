package job

import (
	"fmt"
	"strings"

	"github.com/tend/tend/resources/puppetnode/internal/node"
	"github.com/tend/tend/resources/puppetnode/internal/puppetrun"
)

// Status is one word for how a host stands.
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Deploying Status = "deploying"
	Ready     Status = "ready"
	Error     Status = "error"
	Hung      Status = "hung"
	Offline   Status = "offline"
)

// State is how a host stands.
type State struct {
	Status  Status
	Percent int
	Detail  string
	// Absent says that the host cannot be asked, so that this is no run's outcome.
	Absent bool

	retriable bool
}

func (s State) isOpen() bool { return s.Status == Pending || s.Status == Deploying }

func absent(status Status, format string, args ...any) State {
	return State{Status: status, Detail: fmt.Sprintf(format, args...), Absent: true}
}

func stateOf(result node.Result) State {
	switch v := result.Outcome; {
	case v == nil && result.Percent == nil:
		return State{Status: Pending}
	case v == nil:
		return State{Status: Deploying, Percent: *result.Percent}
	case v.Status == puppetrun.Ready:
		return State{Status: Ready, Detail: fmt.Sprintf("%d changed", v.Changed)}
	case v.Status == puppetrun.Hung:
		return State{Status: Hung, Detail: v.Message}
	case v.Status == puppetrun.Disabled:
		return State{Status: Error, Detail: "Puppet is disabled: " + v.Message}
	default:
		return State{Status: Error, Detail: describe(v), retriable: true}
	}
}

// describe has the failed resources in its first line, and then what Puppet logged.
func describe(v *puppetrun.Outcome) string {
	if len(v.Failures) == 0 {
		return v.Message
	}
	var names []string
	for _, failure := range v.Failures {
		names = append(names, strings.Join(strings.Fields(failure.Resource), " "))
	}
	if v.Failed > len(names) {
		names = append(names, "...")
	}
	summary, log, _ := strings.Cut(v.Message, "\n")
	return strings.TrimSpace(summary + ": " + strings.Join(names, ", ") + "\n" + log)
}
