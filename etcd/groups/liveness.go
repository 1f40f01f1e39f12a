package groups

import (
	"slices"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups/internal/assign"
)

// margin allows for etcd, which looks for expired leases twice a second.
const margin = time.Second

// liveness has the hosts that are counted on: the live ones, and the missing that have
// not been given up. Each is a record of its own, so that a join writes little.
type liveness map[string]hostState

type hostState struct {
	TTL          time.Duration `json:"ttl"`
	MissingSince time.Time     `json:"missing_since,omitzero"`
	// Awaited says that a freeze lasts for as long as the host is missing.
	Awaited bool `json:"awaited,omitempty"`
}

func (a hostState) missing() bool { return !a.MissingSince.IsZero() }

// deadline is when a missing host is given up. Leases are renewed three times in
// a TTL, so by then all that died with it have run out too.
func (a hostState) deadline() time.Time { return a.MissingSince.Add(a.TTL/3 + margin) }

// update returns the hosts as they are now.
func (r liveness) update(hosts []etcd.Member, now time.Time) liveness {
	next, counted, frozen := make(liveness, len(hosts)), 0, false
	var missing []string
	for _, host := range hosts {
		a, known := r[host.Name]
		if known {
			counted++
		}
		if host.Live {
			next[host.Name] = hostState{TTL: host.LeaseTTL}
		} else if known {
			if !a.missing() || a.MissingSince.After(now.Add(margin)) && !a.Awaited { // by a clock that is ahead
				a.MissingSince = now.UTC()
			}
			next[host.Name], missing, frozen = a, append(missing, host.Name), frozen || a.Awaited
		}
	}
	frozen = frozen || len(missing) > 1 && 3*len(missing) > counted
	for _, name := range missing {
		a := next[name]
		if frozen {
			a.Awaited = true
			next[name] = a
		} else if !now.Before(a.deadline()) {
			delete(next, name)
		}
	}
	return next
}

func (r liveness) presence(host string) assign.Presence {
	switch a, known := r[host]; {
	case !known:
		return assign.Lost
	case a.missing():
		return assign.Away
	}
	return assign.Live
}

func (r liveness) awaited() (hosts []string) {
	for name, a := range r {
		if a.Awaited {
			hosts = append(hosts, name)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// due returns when the next host is to be given up, or zero.
func (r liveness) due() (first time.Time) {
	for _, a := range r {
		if a.missing() && !a.Awaited && (first.IsZero() || a.deadline().Before(first)) {
			first = a.deadline()
		}
	}
	return first
}
