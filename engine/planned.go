package engine

import "slices"

// plannedChange is what a plan has found that one resource would do to a path.
type plannedChange struct {
	by *node
	// replaces says that the path would become another type of entry, or lead elsewhere.
	replaces, removes bool
}

// notePlan keeps what a dry run would change, for those that are planned after it.
func (r *Run) notePlan() {
	p := r.program
	if !p.options.DryRun || r.err != nil || !r.changed {
		return
	}
	r.repeated = slices.ContainsFunc(r.node.sharers(), func(other *node) bool { return slices.Equal(other.plan, r.changes) })
	r.node.plan = r.changes
	if p.planned == nil {
		p.planned = map[Thing]plannedChange{}
	}
	for _, path := range r.paths {
		p.planned[Path(path)] = plannedChange{by: r.node, replaces: p.planned[Path(path)].replaces}
	}
	for _, path := range r.replaced {
		p.planned[Path(path)] = plannedChange{by: r.node, replaces: true}
	}
	for _, path := range r.removed {
		p.planned[Path(path)] = plannedChange{by: r.node, replaces: true, removes: true}
	}
}

// WouldBeGone reports whether this is a plan, in which another resource removes a path first.
func (r *Run) WouldBeGone(thing Thing) bool {
	if !r.program.options.DryRun {
		return false
	}
	r.program.engine.mu.Lock()
	defer r.program.engine.mu.Unlock()
	return r.program.planned[thing].removes
}

// awaitPlace ends a plan that would rest on an entry which another resource changes first.
func (r *Run) awaitPlace(real string) error {
	planned := r.program.planned
	if len(planned) == 0 {
		return nil
	}
	if change, ok := planned[Path(real)]; ok && r.dependsOn(change.by) {
		r.awaits = change.by.vertex.Address
		return errAwaiting
	}
	way := []Thing{Path(real), Path(r.claims.real), Path(r.claims.written)}
	for _, claim := range r.claims.all {
		if claim.Part == PartUse {
			way = append(way, claim.Thing)
		}
	}
	for _, thing := range way {
		for more := true; more; thing, more = thing.parent() {
			if change := planned[thing]; change.replaces && thing != Path(real) && change.by != r.node {
				r.awaits = change.by.vertex.Address
				return errAwaiting
			}
		}
	}
	return nil
}

// dependsOn reports whether another's change of the same path bears on the run's own.
// It does not where both edit lines, or want the same.
func (r *Run) dependsOn(other *node) bool {
	bothEdit := r.claims.editsFile() && other.claims.editsFile()
	return other != r.node && !bothEdit && !slices.Equal(other.claims.all, r.claims.all)
}

func (s claimSet) editsFile() bool {
	return s.follows && !slices.ContainsFunc(s.all[:s.owned], Claim.IsPath)
}

// planRelease tells the heirs in a plan what [Run.release] would leave to them.
func (r *Run) planRelease() error {
	p := r.program
	if !p.options.DryRun {
		return nil
	}
	things, err := r.Things()
	returned := make(map[string]bool, len(r.paths))
	for _, path := range r.paths {
		returned[path] = true
	}
	for i := 0; i < len(things) && err == nil; i++ {
		var left bool
		if left, err = r.hasOriginals(things[i]); left && things[i].IsPath() && !returned[things[i].Name] {
			p.planHeirs(things[i], r.heirsOf(things[i], true))
		}
	}
	return err
}

func (p *Program) planHeirs(thing Thing, heirs []Holder) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if p.inherited == nil {
		p.inherited = map[string][]Thing{}
	}
	for _, heir := range heirs {
		p.inherited[heir.key] = append(p.inherited[heir.key], thing)
	}
}

// plannedInheritance returns what the reverts of a plan would have left to the resource.
func (r *Run) plannedInheritance() []Thing {
	if !r.program.options.DryRun {
		return nil
	}
	r.program.engine.mu.Lock()
	defer r.program.engine.mu.Unlock()
	return r.program.inherited[r.key]
}
