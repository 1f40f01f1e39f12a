package proc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tend/tend/internal/wait"
)

// A command that a killed tend left is waited for and not ended: half a run of a package
// manager or a migration is worse than a late start. Only its own timeout ends it.

// How long the processes of a command are waited for once its first has gone, if that may not
// have been a regular end. They may as well be daemons. The second is the timeout of an
// exec in Puppet.
var childPatience, nestedPatience = time.Minute, 5 * time.Minute

// members returns what is left of the command, oldest first, but for this process's own
// session: the command may be what started it.
func (e entry) members() []process {
	found := e.scan()
	if len(found) == 0 {
		return e.scan() // a scan misses a child whose parent forks and ends meanwhile
	}
	return found
}

func (e entry) scan() []process {
	self, _ := readProcess(os.Getpid())
	first, taken := readProcess(e.Leader.PID)
	ownsSession := e.Leader.PID != 0 && (!taken || first.identifier == e.Leader)
	found := slices.DeleteFunc(processes(), func(p process) bool {
		if p.session == self.session {
			return true
		}
		if ownsSession && p.session == e.Leader.PID {
			return false
		}
		return e.Leader.PID != 0 && !e.Nested || !e.marks(p.PID)
	})
	slices.SortFunc(found, func(a, b process) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.PID-b.PID) })
	return found
}

func (e entry) marks(pid int) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return bytes.Contains(environ, []byte(markVariable+"="+e.Mark))
}

// await returns once the command has ended.
func (e entry) await(ctx context.Context, warn func(string)) error {
	members := e.members()
	if len(members) == 0 {
		return nil
	}
	if e.Leader.PID == 0 && members[0].session == members[0].PID {
		e.Leader = members[0].identifier
	}
	if e.Leader.runs() {
		warn(fmt.Sprintf("waiting for %s, pid %d, which an earlier tend started and left running", e.Program, e.Leader.PID))
		err := waitWhile(ctx, e.Due, e.Leader.runs)
		if err != nil {
			return err
		}
		if e.Leader.runs() {
			warn(fmt.Sprintf("ending %s, pid %d, whose timeout has passed", e.Program, e.Leader.PID))
			session(e.Leader.PID).endAll(e.Nested)
		}
	}
	if e.Drained {
		return nil // it came to its own end, so what it left it meant to leave
	}
	return e.awaitChildren(ctx, warn)
}

func (e entry) awaitChildren(ctx context.Context, warn func(string)) error {
	members, patience := e.members(), childPatience
	if len(members) == 0 {
		return nil
	}
	if e.Nested {
		patience = nestedPatience
	}
	warn(fmt.Sprintf("waiting up to %s for pid %d, which %s started for an earlier tend", patience, members[0].PID, e.Program))
	return waitWhile(ctx, time.Now().Add(patience), func() bool {
		if !slices.ContainsFunc(members, process.runs) {
			members = e.members() // they may have started others
		}
		return len(members) > 0
	})
}

// waitWhile polls, as only a parent can wait for a process. A zero limit is none.
func waitWhile(ctx context.Context, limit time.Time, busy func() bool) error {
	for busy() && (limit.IsZero() || time.Now().Before(limit)) {
		if err := wait.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
