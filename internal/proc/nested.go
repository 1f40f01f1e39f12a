package proc

import (
	"slices"

	"golang.org/x/sys/unix"
)

// withNested returns the session and those that its descendants have made. It
// stops each on the way, so that none starts another unseen.
func (s session) withNested() []session {
	found := []session{s}
	for i := 0; i < len(found); i++ {
		found[i].signal(unix.SIGSTOP)
		for _, inner := range found[i].ofChildren() {
			if !slices.Contains(found, inner) {
				found = append(found, inner)
			}
		}
	}
	return found
}

// ofChildren lists the session of each process whose parent is a member.
func (s session) ofChildren() (sessions []session) {
	for _, p := range processes() {
		if p.parent > 0 && p.session > 0 && s.holds(p.parent) {
			sessions = append(sessions, session(p.session))
		}
	}
	return sessions
}
