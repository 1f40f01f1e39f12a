package wiring

import (
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

// ClaimSet is the claims of one vertex in one list, with paths as they really lead.
type ClaimSet struct {
	// Identity is as it was written, since links may change. It is zero if the
	// address stands in.
	Identity resource.Thing
	// All starts with the owned claims.
	All   []resource.Claim
	Owned int
	// Written is the resource's path, and real where that leads.
	Written, Real string
	Follows       bool
}

// ClaimsOf asks a vertex's resource for its claims.
func ClaimsOf(v *spec.Vertex) resource.Claims {
	claimer, ok := v.Resource.(resource.Claimer)
	if !ok {
		return resource.Claims{}
	}
	c := claimer.Claims()
	if c.Tentative && (v.Unknown || v.Err != nil) {
		for _, edit := range c.Edits {
			c.Makes = append(c.Makes, edit.Thing)
		}
		c.Owns, c.Parts, c.Edits = nil, nil, nil
	}
	unnamed := func(t resource.Thing) bool { return t.Name == "" }
	onUnnamed := func(c resource.Claim) bool { return c.Name == "" }
	c.Owns, c.Needs, c.Makes = slices.DeleteFunc(c.Owns, unnamed), slices.DeleteFunc(c.Needs, unnamed), slices.DeleteFunc(c.Makes, unnamed)
	c.Parts, c.Edits = slices.DeleteFunc(c.Parts, onUnnamed), slices.DeleteFunc(c.Edits, onUnnamed)
	return c
}

// NewClaimSet takes every path to lead where it says.
func NewClaimSet(c resource.Claims) ClaimSet {
	s := ClaimSet{All: c.Parts, Follows: c.Follows || len(c.Edits) > 0}
	if len(c.Owns) > 0 {
		s.All = append(claimsOn(nil, c.Owns, resource.PartWhole), c.Parts...)
	}
	s.Owned = len(s.All)
	if s.Owned > 0 && !c.List {
		s.Identity = s.All[0].Thing
	}
	s.All = claimsOn(append(s.All, c.Edits...), c.Fills, resource.PartTree)
	if i := slices.IndexFunc(s.All, resource.Claim.IsPath); i >= 0 {
		s.Written, s.Real = s.All[i].Name, s.All[i].Name
	}
	s.All = claimsOn(s.All, c.Makes, resource.PartUse)
	return s
}

func claimsOn(list []resource.Claim, things []resource.Thing, part string) []resource.Claim {
	for _, thing := range things {
		list = append(list, resource.Claim{Thing: thing, Part: part})
	}
	return list
}

// LeadingTo returns the set with its path at another place.
func (s ClaimSet) LeadingTo(real string) ClaimSet {
	if real == s.Real {
		return s
	}
	s.All = slices.Clone(s.All)
	for i, claim := range s.All {
		if claim.Thing == resource.Path(s.Real) && claim.Part != resource.PartUse {
			s.All[i].Name = real
		}
	}
	s.Real = real
	return s
}

// ByThing visits the claims on each thing, and tells whether that is owned.
func (s ClaimSet) ByThing(visit func(claims []resource.Claim, owned bool)) {
	for start, end := 0, 0; start < len(s.All); start = end {
		for end < len(s.All) && s.All[end].Thing == s.All[start].Thing {
			end++
		}
		visit(s.All[start:end:end], start < s.Owned)
	}
}

// OwnedThings returns the things that are the resource's own.
func (s ClaimSet) OwnedThings() (things []resource.Thing) {
	s.ByThing(func(claims []resource.Claim, owned bool) {
		if owned {
			things = append(things, claims[0].Thing)
		}
	})
	return things
}

// Subjects returns what people take the resource to manage. Its path stands for an
// identity that is made from that.
func (s ClaimSet) Subjects() []resource.Thing {
	things := slices.DeleteFunc(s.OwnedThings(), func(t resource.Thing) bool {
		return !t.IsPath() && s.Written != "" && strings.HasPrefix(t.Name, s.Written)
	})
	if s.Real != "" && !slices.Contains(things, resource.Path(s.Real)) {
		things = append(things, resource.Path(s.Real))
	}
	return things
}

// EditsFile reports whether the resource writes to a file that is not its own.
func (s ClaimSet) EditsFile() bool {
	return s.Follows && !slices.ContainsFunc(s.All[:s.Owned], resource.Claim.IsPath)
}
