package engine

import (
	"slices"
	"time"
)

// claimsInPlace returns the new claims of a delta's vertices, if it changes only
// arguments that no edge and no other claim rests on. That is the common case, and costs
// nothing for the rest of the graph.
func (p *Program) claimsInPlace(delta Delta) (sets []claimSet, ok bool) {
	if len(delta.Removed) > 0 {
		return nil, false
	}
	for _, v := range delta.Changed {
		n := p.nodes[v.Address]
		if n == nil || n.conflict != nil || !p.keepsShape(n, v) {
			return nil, false
		}
		was, now := n.vertex.claims(), v.claims()
		set, before := now.set(), was.set()
		alone := !slices.ContainsFunc(n.claims.all, func(c Claim) bool { return len(p.engine.declared(c.Thing, n)) > 0 && c.Part != PartUse })
		same := slices.Equal(set.all, before.all) && n.vertex.Unknown == v.Unknown
		_, lists := v.Resource.(Lister)
		if !sameNeeds(was, now) || !same && (lists || !alone || !samePlaces(before, set)) {
			return nil, false
		}
		set = set.leadingTo(n.claims.real)
		set.all = append(slices.DeleteFunc(slices.Clone(set.all), Claim.isUse), slices.DeleteFunc(slices.Clone(n.claims.all), func(c Claim) bool { return !c.isUse() })...)
		sets = append(sets, set)
	}
	return sets, true
}

func (c Claim) isUse() bool { return c.Part == PartUse }

func (p *Program) keepsShape(n *node, v *Vertex) bool {
	return n.vertex.Kind == v.Kind && n.vertex.isPlaceholder() == v.isPlaceholder() && n.vertex.sameEdges(v) &&
		(!p.awaitsHeir || !p.mayBeHeir(n)) &&
		(len(p.departures) == 0 || mayOwnAnything(n.vertex, n.claims) == mayOwnAnything(v, n.claims))
}

func sameNeeds(a, b Claims) bool {
	return slices.Equal(a.Needs, b.Needs) && slices.Equal(a.Reads, b.Reads) && a.Removes == b.Removes
}

// samePlaces compares the things that are claimed, and what decides where other paths lead.
func samePlaces(a, b claimSet) bool {
	outline := func(s claimSet) (claims []Claim) {
		for _, c := range s.all {
			if c.Part != PartState && c.Part != PartTarget && c.Part != PartTree && c.Part != PartUse {
				c.Part, c.Want = PartWhole, ""
			}
			if !slices.Contains(claims, Claim{Thing: c.Thing}) {
				claims = append(claims, Claim{Thing: c.Thing})
			}
			if c.Part != PartWhole {
				claims = append(claims, c)
			}
		}
		return claims
	}
	return a.identity == b.identity && a.follows == b.follows && slices.Equal(outline(a), outline(b))
}

func (p *Program) updateInPlace(changed []*Vertex, claims []claimSet, now time.Time) {
	var dirty []dirtied
	for i, v := range changed {
		n := p.nodes[v.Address]
		if !sameParts(n.claims, claims[i]) || n.vertex.Unknown != v.Unknown {
			dirty = append(dirty, recheck(p.engine.fillersAround(Path(n.claims.real), n))...)
		}
		if cause := n.replace(v, byData); cause != 0 {
			dirty = append(dirty, dirtied{n, cause})
		}
		p.reclaim(n, claims[i])
		p.record(n)
	}
	for _, d := range dirty {
		d.mark(p, now)
	}
	p.scheduler.Settle()
	p.flushSoon()
}
