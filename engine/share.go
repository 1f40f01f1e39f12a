package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/journal"
)

// A resource with cluster scope is a vertex on every host, so that its edges need
// nothing new. On the coordinator its job is the resource's own. Elsewhere the job
// waits for the coordinator's verdict on the same arguments, and ends as that did.

// sharing is the part of a run that concerns the cluster.
type sharing struct {
	// sources are the resources with cluster scope that refresh it, and hostSources
	// says that others do too.
	sources     []string
	hostSources bool

	// address is where its verdict is. A revert whose address lives on, for another
	// thing, must leave that one's verdict alone.
	address   string
	arguments string
	verdict   verdict
	heard     map[string]string
	leading   bool

	// release and restores are those of the [Changeover], and final says that it uninstalls.
	release, restores string
	final             bool
	// adopted says that the stored verdict is for another release. restored is the result
	// that the coordinator goes back to.
	adopted  bool
	restored *result
}

func (p *Program) newSharing(n *node) *sharing {
	s := &sharing{address: n.vertex.Address}
	if c := p.changeover; c != nil && n.vertex.Lifecycle.RunOn.Among == "" {
		s.release, s.restores, s.final = c.Release, c.Restores, c.Uninstall
	}
	if live := p.nodes[s.address]; live != nil && live != n && !live.vertex.IsJoin() {
		s.address = revertPrefix + s.address
	}
	for _, state := range n.state.Sources() {
		if source := p.nodeOf(state); source != nil && source.vertex.isShared() && source.departure == nil {
			s.sources = append(s.sources, source.vertex.Address)
		} else {
			s.hostSources = true
		}
	}
	return s
}

func (r *Run) share() error {
	seat, err := r.program.options.Cluster.Seat(r.context(), r, r.vertex.Lifecycle.RunOn)
	if err != nil {
		return err
	}
	if seat.Alone {
		return r.work()
	}
	if r.sharing.arguments, err = argumentsDigest(r.vertex); err != nil {
		return err
	}
	if seat.Term != nil {
		if err = r.lead(seat); err != nil && seat.Term.Err() != nil && !r.touched {
			err = wait(context.Cause(seat.Term).Error()) // and then it follows the next
		}
		return err
	}
	if err := r.readVerdicts(seat.Follow); err != nil {
		return err
	}
	if !r.reverting && !r.program.options.SharedOnly {
		r.sharing.useOwnResult()
	}
	if r.program.options.DryRun && (seat.Coordinator == "" || r.awaitCoordinator(seat) != nil || r.Refreshed() || r.reverting) {
		r.ledger = &ledger{Journal: seat.Journal, dry: true}
		r.takeCausesFromVerdict()
		return r.work()
	}
	return r.follow(seat)
}

func (r *Run) readVerdicts(read func(key string) ([]byte, error)) (err error) {
	s := r.sharing
	s.heard = map[string]string{}
	for _, address := range s.sources {
		source, err := readVerdict(read, address)
		if err != nil {
			return err
		}
		s.heard[address] = source.Change
	}
	s.verdict, err = readVerdict(read, s.address)
	return err
}

// news tells whether a source has changed since the last success, and whether the
// verdict knows of all that could have.
func (s *sharing) news() (changed, complete bool) {
	complete = !s.hostSources
	for address, change := range s.heard {
		heard, known := s.verdict.Heard[address]
		changed, complete = changed || known && change != heard && change != "", complete && known
	}
	return changed, complete
}

func (r *Run) follow(seat Seat) error {
	r.dropWatch()
	r.ready = true // what this host began as coordinator, the next one finishes
	if r.reverting {
		if r.sharing.verdict.State != "" {
			return r.awaitCoordinator(seat)
		}
		r.Note("it has cluster scope, and so is the coordinator's to revert")
		r.ledger.put(journal.Memos, heardKey(r.key), nil)
		return nil
	}
	err := r.awaitCoordinator(seat)
	// The same hold may keep the coordinator from ever giving a verdict.
	withheld := r.hold != nil && isWait(err)
	if err == nil || withheld {
		r.outputs, err = r.sharing.verdict.decodeOutputs(r.vertex.Kind)
	}
	if r.changed = withheld; err != nil || withheld {
		return err
	}
	return r.noticeChanges()
}

// awaitCoordinator returns nil if the verdict is a success that covers this run.
func (r *Run) awaitCoordinator(seat Seat) error {
	s := r.sharing
	changed, _ := s.news()
	current := s.verdict.Arguments == s.arguments || r.reverting
	// The driver of an update takes nothing for this revision's result but that.
	if r.program.options.SharedOnly && s.release != "" && s.verdict.Release != s.release && seat.Coordinator != "" {
		return wait(fmt.Sprintf("the coordinator, %s, has yet to run it for this revision", seat.Coordinator))
	}
	current = current && (!r.program.options.SharedOnly || s.verdict.Release == s.release)
	switch {
	case current && s.verdict.State == verdictFailed && (seat.Coordinator == "" || seat.Office == s.verdict.Office):
		return errors.New(s.verdict.Error) // but a new coordinator is about to try again
	case current && s.verdict.State == verdictConverged && !changed && !r.reverting && (!s.verdict.Unread || !r.vertex.WantOutputs):
		return nil
	case seat.Coordinator == "":
		return wait("it has cluster scope, and no host that may coordinate it has been elected")
	case !current && s.verdict.State != "":
		return wait(fmt.Sprintf("the coordinator, %s, has yet to run it with the arguments that it has here", seat.Coordinator))
	}
	return wait(fmt.Sprintf("the coordinator, %s, has yet to finish with it", seat.Coordinator))
}

// heardKey is where a host keeps the last change that it has told its listeners of.
func heardKey(key string) string { return partKey(key, "heard") }

func (r *Run) noticeChanges() error {
	local, change := r.program.ledger, r.sharing.verdict.Change
	heard, err := local.get(journal.Memos, heardKey(r.key))
	if err != nil || change == "" || string(heard) == change {
		return err
	}
	if r.job.Heard && !r.permitted && !r.program.options.DryRun {
		// The refresh must reach the journal no later than the note that hides it.
		if err := r.permit(); err != nil {
			return err
		}
	}
	r.newData = true
	local.put(journal.Memos, heardKey(r.key), []byte(change))
	r.program.engine.mu.Lock()
	defer r.program.engine.mu.Unlock()
	r.program.flushSoon()
	return nil
}

// dropWatch ends what a host watched while it was the coordinator.
func (r *Run) dropWatch() {
	n := r.node
	n.watch.close()
	n.watch, n.watched = nil, 0
}

// takeCausesFromVerdict makes the run the cluster's: what another coordinator has
// done is not done again, and what it left undone is.
func (r *Run) takeCausesFromVerdict() {
	s := r.sharing
	changed, complete := s.news()
	// A plan has not made the changes of the sources, so only this host knows of them.
	if complete && !r.program.options.DryRun {
		r.causes &^= sched.Refresh
	}
	if changed || s.verdict.Owed {
		r.causes |= sched.Refresh
	}
	if s.verdict.Done == s.arguments {
		r.causes &^= sched.Start | sched.Edit
	} else if !r.Started() {
		r.causes |= sched.Start
	}
	r.ready, r.note.Unready = !s.verdict.Unready, s.verdict.Unready
}
