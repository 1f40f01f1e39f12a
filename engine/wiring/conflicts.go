package wiring

import (
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/graph"
	"github.com/tend/tend/internal/schema"
)

// Conflicts returns the disagreements among the holders of one thing.
func Conflicts(holders []resource.Holder) (found []resource.Conflict) {
	type first struct {
		index int
		want  string
	}
	byPart, owner := map[string]first{}, -1
	for i, h := range holders {
		if h.Unknown {
			continue // it is checked once it is known
		}
		if h.Owner && owner < 0 {
			owner = i
		} else if h.Owner && !shareWhole(holders[owner], h) {
			found = append(found, resource.Conflict{First: owner, Second: i})
			continue
		}
		for _, claim := range h.Claims {
			earlier, taken := byPart[claim.Part]
			if !taken {
				byPart[claim.Part] = first{i, claim.Want}
			} else if earlier.want != claim.Want {
				found = append(found, resource.Conflict{First: earlier.index, Second: i, About: "its " + claim.Part})
			}
		}
	}
	tree, filled := byPart[resource.PartTree]
	if state := byPart[resource.PartState]; filled && state.want == resource.WantAbsent && state.index != tree.index {
		found = append(found, resource.Conflict{First: min(state.index, tree.index), Second: max(state.index, tree.index), About: "its state"})
	}
	if found != nil {
		return found
	}
	return kindsConflicts(holders)
}

// shareWhole reports whether two owners agree, as far as either claims all of the thing.
func shareWhole(a, b resource.Holder) bool {
	_, first := a.Want(resource.PartWhole)
	_, second := b.Want(resource.PartWhole)
	return !first && !second || schema.Equal(a.Resource, b.Resource)
}

// Disagreement words the error for two holders, by their names.
func Disagreement(first, second string, thing resource.Thing, about string) string {
	if about == "" {
		return fmt.Sprintf("Both %s and %s manage the %s, and their arguments differ.", first, second, thing)
	}
	return fmt.Sprintf("Both %s and %s manage the %s, and they disagree about %s.", first, second, thing, about)
}

// findConflicts refuses each vertex that disagrees with an earlier one, or with another program.
func (w *Wiring) findConflicts(s Surroundings) {
	checked, blockers := map[resource.Thing]bool{}, map[resource.Thing]*resource.Holder{}
	for id := range graph.ID(w.Len()) {
		w.Sets[id].ByThing(func(claims []resource.Claim, _ bool) {
			thing := claims[0].Thing
			if claims[0].Part != resource.PartUse && s.IsReserved(thing) {
				w.refuse(id, thing, fmt.Sprintf("Both tend itself and %s manage the %s. In a module from git, build paths from path.root.", w.Node(id).Address, thing))
			}
			if (len(w.Table[thing]) > 1 || s.Others != nil) && !checked[thing] {
				checked[thing] = true
				w.checkThing(thing, s)
			}
		})
		w.checkParents(id, s, blockers)
	}
	for _, other := range s.Others {
		w.checkOthersBelow(other)
	}
	for id := range w.Conflicts {
		w.Table.Remove(id, w.Sets[id])
		w.Claims[id], w.Sets[id] = resource.Claims{}, ClaimSet{}
	}
}

// kindsConflicts asks the first kind that has a say.
func kindsConflicts(holders []resource.Holder) []resource.Conflict {
	for _, h := range holders {
		claimer, ok := h.Resource.(resource.Claimer)
		if !ok || h.Owner && h.Claims[0].IsPath() {
			continue
		}
		// One that edits a file checks that, and any other its own thing.
		c := claimer.Claims()
		if c.Conflicts != nil && h.Owner == (len(c.Edits) == 0) {
			return c.Conflicts(holders)
		}
	}
	return nil
}

// holdersOf puts those of other programs first, so that the newcomer loses.
func (w *Wiring) holdersOf(thing resource.Thing, s Surroundings) (holders []resource.Holder) {
	for _, other := range s.Others {
		for _, entry := range other.Table[thing] {
			v, _ := other.Vertex(entry.ID)
			holder := entry.Holder(v)
			holder.Program = other.Title
			holders = append(holders, holder)
		}
	}
	for _, entry := range w.Table[thing] {
		holders = append(holders, entry.Holder(w.Node(entry.ID)))
	}
	return holders
}

func (w *Wiring) checkThing(thing resource.Thing, s Surroundings) {
	holders := w.holdersOf(thing, s)
	if len(holders) < 2 {
		return
	}
	foreign := len(holders) - len(w.Table[thing])
	for _, c := range Conflicts(holders) {
		winner, loser := min(c.First, c.Second), max(c.First, c.Second)
		if loser >= foreign {
			w.refuse(w.Table[thing][loser-foreign].ID, thing, Disagreement(holders[winner].Name(), holders[loser].Address, thing, c.About))
		}
	}
}

// checkParents refuses a path that is to exist below one that is to be no directory.
func (w *Wiring) checkParents(id graph.ID, s Surroundings, blockers map[resource.Thing]*resource.Holder) {
	thing := resource.Path(w.Sets[id].Real)
	dir, ok := thing.Parent()
	if !ok || w.Node(id).Unknown || !wantsEntry(w.Sets[id].All) {
		return
	}
	if blocker := w.blockerOf(dir, s, blockers); blocker != nil {
		w.refuse(id, thing, noRoom(blocker.Name(), w.Node(id).Address, blocker.Claims[0].Thing, thing))
	}
}

func (w *Wiring) blockerOf(dir resource.Thing, s Surroundings, known map[resource.Thing]*resource.Holder) *resource.Holder {
	blocker, ok := known[dir]
	if ok {
		return blocker
	}
	holders := w.holdersOf(dir, s)
	if i := slices.IndexFunc(holders, rulesOutEntries); i >= 0 {
		blocker = &holders[i]
	} else if above, more := dir.Parent(); more {
		blocker = w.blockerOf(above, s, known)
	}
	known[dir] = blocker
	return blocker
}

// checkOthersBelow is checkParents for what another program has below the graph's paths.
func (w *Wiring) checkOthersBelow(other Program) {
	blockers := map[resource.Thing]*resource.Holder{}
	for id := range graph.ID(other.Len) {
		v, claims := other.Vertex(id)
		thing := resource.Path(claims.Real)
		dir, ok := thing.Parent()
		if !ok || v.Unknown || !wantsEntry(claims.All) {
			continue
		}
		if blocker := w.blockerOf(dir, Surroundings{}, blockers); blocker != nil {
			above, inner := blocker.Claims[0].Thing, resource.Holder{Address: v.Address, Program: other.Title}
			at := slices.IndexFunc(w.Table[above], func(e Entry) bool { return w.Node(e.ID).Address == blocker.Address })
			w.refuse(w.Table[above][at].ID, above, noRoom(blocker.Address, inner.Name(), above, thing))
		}
	}
}

func noRoom(outer, inner string, above, below resource.Thing) string {
	return fmt.Sprintf("%s leaves no directory at the %s, and %s needs one there for the %s.", outer, above, inner, below)
}

func wantsEntry(claims []resource.Claim) bool {
	return slices.ContainsFunc(claims, func(c resource.Claim) bool {
		return c.IsPath() && (c.Part == resource.PartTree || c.Part == resource.PartState && c.Want != resource.WantAbsent)
	})
}

func rulesOutEntries(h resource.Holder) bool {
	state, _ := h.Want(resource.PartState)
	return !h.Unknown && (state == resource.WantAbsent || state == resource.WantFile)
}

func (w *Wiring) refuse(id graph.ID, thing resource.Thing, detail string) {
	if _, refused := w.Conflicts[id]; refused {
		return
	}
	if w.Conflicts == nil {
		w.Conflicts = map[graph.ID]spec.Diagnostic{}
	}
	v := w.Node(id)
	w.Conflicts[id] = spec.Diagnostic{Summary: "Two owners of one " + thing.Space, Detail: detail, Address: v.Address, Place: v.Place}
}

// ConflictList returns the conflicts in the order of the vertices.
func (w *Wiring) ConflictList() spec.Diagnostics {
	var list spec.Diagnostics
	for id := graph.ID(0); len(list) < len(w.Conflicts); id++ {
		if conflict, ok := w.Conflicts[id]; ok {
			list = append(list, conflict)
		}
	}
	return list
}
