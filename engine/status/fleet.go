package status

import (
	"fmt"
	"slices"

	"github.com/tend/tend/engine"
)

// Placed is a hold as it is stored.
type Placed struct {
	Hold
	// Host and Program, if set, name the only ones that it is for.
	Host    string `json:"host,omitempty"`
	Program string `json:"program,omitempty"`
	// By is who placed it.
	By string `json:"by,omitempty"`
}

func (p Placed) String() string {
	text := p.Target.String()
	if p.Program != "" {
		text += " of " + p.Program
	}
	if p.Host != "" {
		text += " on " + p.Host
	}
	if p.Source != FromHost {
		text += " [" + p.Source + "]"
	}
	return text
}

// The sources of the holds that people place.
const FromHost, FromFleet = "host", "fleet"

// Fleet is what the hosts have last reported.
type Fleet struct {
	Hosts []Host   `json:"hosts"`
	Holds []Placed `json:"holds"`
}

// Host is one of them.
type Host struct {
	Name string `json:"name"`
	Live bool   `json:"live"`
	// Doubts says that it takes nothing from the store.
	Doubts   bool     `json:"doubts,omitempty"`
	Programs []Report `json:"programs"`
}

// Report has addresses, or whole blocks where those are many. Pending includes the others.
type Report struct {
	Name    string   `json:"name"`
	Failed  []string `json:"failed,omitempty"`
	Held    []string `json:"held,omitempty"`
	Pending []string `json:"pending,omitempty"`
	// Holds counts those in force.
	Holds int `json:"holds,omitempty"`
	// Broken says that the program has errors. The rest is then of an earlier version, if any.
	Broken bool `json:"broken,omitempty"`
	// Doubts says that the host takes nothing from the store. The rest may then be of the
	// past, but for Revision, which is that of a deployment.
	Doubts   bool `json:"doubts,omitempty"`
	Revision int  `json:"revision,omitempty"`
}

// Worst returns the most urgent state in the report, and what is in it.
func (r Report) Worst() (engine.State, []string) {
	waiting := slices.DeleteFunc(slices.Clone(r.Pending), func(address string) bool { return slices.Contains(r.Held, address) })
	switch {
	case r.Doubts && r.Revision != 0:
		return engine.StateFailed, []string{fmt.Sprintf("the host doubts the store, and runs revision %d", r.Revision)}
	case r.Doubts:
		return engine.StateFailed, []string{"the host doubts the store"}
	case r.Broken:
		return engine.StateFailed, append([]string{"the program has errors"}, r.Failed...)
	case r.Failed != nil:
		return engine.StateFailed, r.Failed
	case len(waiting) > 0:
		return engine.StateWaiting, waiting
	case r.Held != nil || r.Holds > 0:
		return engine.StateHeld, r.Held
	}
	return engine.StateConverged, nil
}

// Failed reports whether anything has failed on any host.
func (f Fleet) Failed() bool {
	return slices.ContainsFunc(f.Hosts, func(h Host) bool {
		return h.Live && h.Doubts || slices.ContainsFunc(h.Programs, func(r Report) bool { return r.Failed != nil || r.Broken })
	})
}
