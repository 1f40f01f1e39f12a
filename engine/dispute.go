package engine

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tend/tend/graph"
)

// disputes returns the disagreements among the holders of one thing.
func disputes(holders []Holder, arbiter func([]Holder) []Dispute) (found []Dispute) {
	type first struct {
		index int
		want  string
	}
	byPart, owner := map[string]first{}, -1
	for i, h := range holders {
		if h.Unknown {
			continue // it is judged once it is known
		}
		if h.Owner && owner < 0 {
			owner = i
		} else if h.Owner && !shareWhole(holders[owner], h) {
			found = append(found, Dispute{owner, i, ""})
			continue
		}
		for _, claim := range h.Claims {
			earlier, taken := byPart[claim.Part]
			if !taken {
				byPart[claim.Part] = first{i, claim.Want}
			} else if earlier.want != claim.Want {
				found = append(found, Dispute{earlier.index, i, "its " + claim.Part})
			}
		}
	}
	if found == nil && arbiter != nil {
		return arbiter(holders)
	}
	return found
}

// shareWhole reports whether two owners agree, as far as either claims all of the thing.
func shareWhole(a, b Holder) bool {
	_, first := a.Want(PartWhole)
	_, second := b.Want(PartWhole)
	return !first && !second || reflect.DeepEqual(a.Resource, b.Resource)
}

func disagreement(first, second string, thing Thing, about string) string {
	if about == "" {
		return fmt.Sprintf("Both %s and %s manage the %s, and their arguments differ.", first, second, thing)
	}
	return fmt.Sprintf("Both %s and %s manage the %s, and they disagree about %s.", first, second, thing, about)
}

// Disagree returns the error for a disagreement that only a check could find.
func (r *Run) Disagree(other Holder, thing Thing, about string) error {
	return conflict(disagreement(other.NameFor(r), r.vertex.Address, thing, about))
}

// conflict is the error of a resource whose claim cannot hold beside another.
type conflict string

func (c conflict) Error() string { return string(c) }

// judgeClaims refuses each vertex that disagrees with an earlier one, or with another program.
func (w *Wiring) judgeClaims(s surroundings) {
	judged, blockers := map[Thing]bool{}, map[Thing]*Holder{}
	for id := range graph.ID(w.Len()) {
		w.sets[id].byThing(func(claims []Claim, _ bool) {
			thing := claims[0].Thing
			if claims[0].Part != PartUse && s.isReserved(thing) {
				w.refuse(id, thing, fmt.Sprintf("Both tend itself and %s manage the %s. In a module from git, build paths from path.root.", w.Node(id).Address, thing))
			}
			if (len(w.holdings[thing]) > 1 || s.hasOthers()) && !judged[thing] {
				judged[thing] = true
				w.judgeThing(thing, s)
			}
		})
		w.judgeParents(id, s, blockers)
	}
	if s.hasOthers() {
		w.judgeOthersBelow(s)
	}
	for id := range w.conflicts {
		w.holdings.remove(id, w.sets[id])
		w.claims[id], w.sets[id] = Claims{}, claimSet{}
	}
}

// holdersOf puts those of other programs first, so that the newcomer loses.
func (w *Wiring) holdersOf(thing Thing, s surroundings) (holders []Holder, foreign int) {
	holders = s.others(thing)
	foreign = len(holders)
	for _, h := range w.holdings[thing] {
		holders = append(holders, h.of(w.Node(h.id)))
	}
	return holders, foreign
}

func (w *Wiring) judgeThing(thing Thing, s surroundings) {
	holders, foreign := w.holdersOf(thing, s)
	if len(holders) < 2 {
		return
	}
	arbiter := arbiterAmong(holders)
	for _, d := range disputes(holders, arbiter) {
		winner, loser := min(d.First, d.Second), max(d.First, d.Second)
		if loser >= foreign {
			w.refuse(w.holdings[thing][loser-foreign].id, thing, disagreement(holders[winner].nameFrom(s.program), holders[loser].Address, thing, d.About))
		}
	}
}

func arbiterAmong(holders []Holder) func([]Holder) []Dispute {
	for _, h := range holders {
		claimer, ok := h.Resource.(Claimer)
		if !ok || h.Owner && h.Claims[0].IsPath() {
			continue
		}
		// One that edits a file judges that, and any other its own thing.
		c := claimer.Claims()
		if c.Arbiter != nil && h.Owner == (len(c.Edits) == 0) {
			return c.Arbiter
		}
	}
	return nil
}

// judgeParents refuses a path that is to exist below one that is to be no directory.
func (w *Wiring) judgeParents(id graph.ID, s surroundings, blockers map[Thing]*Holder) {
	thing := Path(w.sets[id].real)
	dir, ok := thing.parent()
	if !ok || w.Node(id).Unknown || !wantsEntry(w.sets[id].all) {
		return
	}
	if blocker := w.blockerOf(dir, s, blockers); blocker != nil {
		w.refuse(id, thing, noRoom(blocker.nameFrom(s.program), w.Node(id).Address, blocker.Claims[0].Thing, thing))
	}
}

func (w *Wiring) blockerOf(dir Thing, s surroundings, known map[Thing]*Holder) *Holder {
	blocker, ok := known[dir]
	if ok {
		return blocker
	}
	holders, _ := w.holdersOf(dir, s)
	if i := slices.IndexFunc(holders, Holder.rulesOutEntries); i >= 0 {
		blocker = &holders[i]
	} else if above, more := dir.parent(); more {
		blocker = w.blockerOf(above, s, known)
	}
	known[dir] = blocker
	return blocker
}

// judgeOthersBelow is judgeParents for what other programs have below the graph's paths.
func (w *Wiring) judgeOthersBelow(s surroundings) {
	blockers := map[Thing]*Holder{}
	for _, n := range s.otherNodes() {
		thing := Path(n.claims.real)
		dir, ok := thing.parent()
		if !ok || n.vertex.Unknown || !wantsEntry(n.claims.all) {
			continue
		}
		if blocker := w.blockerOf(dir, surroundings{}, blockers); blocker != nil {
			above, other := blocker.Claims[0].Thing, Holder{Address: n.vertex.Address, program: n.program}
			at := slices.IndexFunc(w.holdings[above], func(h holding) bool { return w.Node(h.id).Address == blocker.Address })
			w.refuse(w.holdings[above][at].id, above, noRoom(blocker.Address, other.nameFrom(s.program), above, thing))
		}
	}
}

func noRoom(outer, inner string, above, below Thing) string {
	return fmt.Sprintf("%s leaves no directory at the %s, and %s needs one there for the %s.", outer, above, inner, below)
}

func wantsEntry(claims []Claim) bool {
	return slices.ContainsFunc(claims, func(c Claim) bool {
		return c.IsPath() && (c.Part == PartTree || c.Part == PartState && c.Want != WantAbsent)
	})
}

func (h Holder) rulesOutEntries() bool {
	state, _ := h.Want(PartState)
	return !h.Unknown && (state == WantAbsent || state == WantFile)
}

func (w *Wiring) refuse(id graph.ID, thing Thing, detail string) {
	if _, refused := w.conflicts[id]; refused {
		return
	}
	if w.conflicts == nil {
		w.conflicts = map[graph.ID]Diagnostic{}
	}
	v := w.Node(id)
	w.conflicts[id] = Diagnostic{Summary: "Two owners of one " + thing.Space, Detail: detail, Address: v.Address, Place: v.Place}
}

func (w *Wiring) conflictList() Diagnostics {
	var list Diagnostics
	for id := graph.ID(0); len(list) < len(w.conflicts); id++ {
		if conflict, ok := w.conflicts[id]; ok {
			list = append(list, conflict)
		}
	}
	return list
}

// surroundings is what lies outside of a graph. The zero value is nothing at all.
type surroundings struct {
	program *Program
	links   symlinks
	// located has where paths were found to lead since the links were read.
	located map[string]string
}

func (p *Program) surroundings() surroundings {
	return surroundings{program: p, links: p.links, located: p.located}
}

func (s surroundings) isReserved(thing Thing) bool {
	return s.program != nil && slices.ContainsFunc(s.program.engine.reserved, func(r Thing) bool { return r == thing || r.holds(thing) })
}

func (s surroundings) hasOthers() bool {
	return s.program != nil && slices.ContainsFunc(s.program.engine.programs, func(other *Program) bool { return other != s.program })
}

func (s surroundings) others(thing Thing) (holders []Holder) {
	if !s.hasOthers() {
		return nil
	}
	for _, other := range s.program.engine.programs {
		if other != s.program {
			holders = other.appendDeclared(holders, thing, nil)
		}
	}
	return holders
}

func (s surroundings) otherNodes() (nodes []*node) {
	for _, other := range s.program.engine.programs {
		if other != s.program {
			nodes = append(nodes, other.live...)
		}
	}
	return nodes
}
