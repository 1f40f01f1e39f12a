package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/internal/broadcast"
	"github.com/tend/tend/internal/secret"
)

// maxDetail bounds what a report says of a failure, since the record quotes every host's.
const maxDetail = 400

// standing is what the events since the last load say of a program. One lock guards that
// and the follower, so that no turn ends between a change being admitted and being made.
type standing struct {
	mu       sync.Mutex
	follower deploy.Follower
	// summary is nil until the work has run out.
	summary       *event.Summary
	failure, wait string
	// problem is an error that outputs led to, and refusal why a revision was not loaded.
	problem, refusal string
	// begun has the addresses that have been let change in this turn.
	begun map[string]bool
	// waiting counts the runs that wait for a turn, and turns tells them of one.
	waiting int
	turns   broadcast.Notifier
}

// note reports whether the event may have changed the state. Events come under the
// engine's lock, so a summary is never taken for that of a later load.
func (s *standing) note(e event.Event) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case event.Loaded:
		s.summary, s.failure, s.wait, s.problem = nil, "", "", ""
	case event.Failed:
		s.failure = e.Address + ": " + e.Message
	case event.Waiting:
		s.wait = e.Address + " waits: " + e.Message
	case event.LoadFailed:
		s.problem = e.Diagnostics.Error()
		return true
	case event.Converged:
		s.summary = &e.Summary
		return true
	}
	return false
}

// recovered reports whether there was a problem, which later outputs have now solved.
func (s *standing) recovered() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	had := s.problem != ""
	s.problem = ""
	return had
}

// refuse reports whether the reason is news.
func (s *standing) refuse(reason string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.refusal
	s.refusal = reason
	return was != reason
}

func (s *standing) lastSummary() *event.Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary
}

func (s *standing) current() (deploy.Follower, deploy.Health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.follower, s.health()
}

func (s *standing) setFollower(f deploy.Follower) {
	s.mu.Lock()
	if !f.Changing || f.Tag != s.follower.Tag || f.Release.ID != s.follower.Release.ID {
		s.begun = nil
	}
	s.follower = f
	s.mu.Unlock()
	s.turns.Notify()
}

// observe lets the follower end its turn, unless the program has moved on since the
// summary, to which the results of [engine.Program.Withheld] belong.
func (s *standing) observe(summary *event.Summary, held, reverts []string) (deploy.Follower, deploy.Health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	health := s.health()
	health.Withheld = slices.Concat(held, reverts)
	health.Begun = slices.ContainsFunc(held, func(address string) bool { return s.begun[address] })
	if s.summary == summary {
		s.follower = s.follower.Observe(health)
	}
	return s.follower, health
}

// health needs the lock.
func (s *standing) health() deploy.Health {
	h := deploy.Health{State: deploy.HostUpdated, Detail: cmp.Or(s.refusal, s.problem), Waits: s.waiting > 0}
	switch summary := s.summary; {
	case h.Detail != "":
		h.State = deploy.HostFailed
	case summary == nil:
		h.State = deploy.HostUpdating
	case summary.Failed > 0:
		h.State, h.Detail = deploy.HostFailed, s.failure
	case summary.Blocked > 0:
		h.State, h.Detail = deploy.HostUpdating, s.wait
	case summary.Held > 0:
		h.State, h.Detail = deploy.HostHeld, fmt.Sprintf("changes held back: %d", summary.Held)
	}
	return h
}

// phrase makes a detail fit for the sentences that others build it into.
func phrase(detail string, files deployedFiles) string {
	text := strings.ReplaceAll(strings.TrimSuffix(files.shorten(secret.Process.Scrub(detail)), "."), "\n", "; ")
	if len(text) > maxDetail {
		text = strings.ToValidUTF8(text[:maxDetail], "") + "…"
	}
	return text
}
