package agent

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/internal/secret"
)

// maxDetail bounds what a report says of a failure, since the record quotes every host's.
const maxDetail = 400

// standing is what the events since the last load say of a program.
type standing struct {
	mu sync.Mutex
	// summary is nil until the work has run out.
	summary       *engine.Summary
	failure, wait string
	// problem is an error that outputs led to, and refusal why a revision was not loaded.
	problem, refusal string
}

// note reports whether the event may have changed the state. Events come under the
// engine's lock, so a summary is never taken for that of a later load.
func (s *standing) note(event engine.Event) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.Type {
	case engine.Loaded:
		s.summary, s.failure, s.wait, s.problem = nil, "", "", ""
	case engine.Failed:
		s.failure = event.Address + ": " + event.Message
	case engine.Waiting:
		s.wait = event.Address + " waits: " + event.Message
	case engine.LoadFailed:
		s.problem = event.Diagnostics.Error()
		return true
	case engine.Converged:
		s.summary = &event.Summary
		return true
	}
	return false
}

// refuse reports whether the reason is news.
func (s *standing) refuse(reason string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.refusal
	s.refusal = reason
	return was != reason
}

func (s *standing) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary != nil
}

func (s *standing) state() deploy.HostState {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch summary := s.summary; {
	case s.refusal != "", s.problem != "", summary != nil && summary.Failed > 0:
		return deploy.HostFailed
	case summary == nil, summary.Blocked > 0:
		return deploy.HostUpdating
	case summary.Held > 0:
		return deploy.HostHeld
	}
	return deploy.HostUpdated
}

// detail is a phrase, which others build into their sentences.
func (s *standing) detail(files deployedFiles) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := cmp.Or(s.refusal, s.problem)
	switch summary := s.summary; {
	case text != "", summary == nil:
	case summary.Failed > 0:
		text = s.failure
	case summary.Blocked > 0:
		text = s.wait
	case summary.Held > 0:
		text = fmt.Sprintf("changes held back: %d", summary.Held)
	}
	text = strings.TrimSuffix(files.shorten(secret.Process.Scrub(text)), ".")
	if text = strings.ReplaceAll(text, "\n", "; "); len(text) > maxDetail {
		text = strings.ToValidUTF8(text[:maxDetail], "") + "…"
	}
	return text
}
