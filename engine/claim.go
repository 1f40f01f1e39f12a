package engine

import (
	"slices"
	"strings"
)

// Claim says what a resource wants of one part of a thing. Claims on different parts
// hold together, and so do claims on one part that want the same.
type Claim struct {
	Thing
	Part string
	// Want is only ever compared, so it may be a secret.
	Want string
}

// The parts that mean something to the engine. A kind may name any others.
const (
	// PartWhole is all of a thing. It agrees only with the same arguments.
	PartWhole = ""
	// PartState is whether a thing exists, and for a path what type of entry it is.
	PartState = "state"
	// PartTarget is what a link points to.
	PartTarget = "target"
	// PartContent is all that a file holds.
	PartContent = "content"
	// PartMode, PartOwner and PartGroup are the attributes of an entry.
	PartMode, PartOwner, PartGroup = "mode", "owner", "group"
	// PartTree is what lies below a directory, as far as no other claim covers it.
	PartTree = "tree"
	// PartUse agrees with everything. It only keeps a thing from being purged.
	PartUse = "use"
)

// What [PartState] may want of a path.
const (
	WantAbsent    = "absent"
	WantFile      = "file"
	WantDirectory = "directory"
	WantLink      = "link"
)

// Claims says what a resource manages and needs. Claims on one thing stand together.
// The first path in Owns, Parts, Edits and Fills is the resource's own. See [Run.Locate].
type Claims struct {
	// Owns lists things that are claimed whole, and Parts those that are not. The first
	// is the resource's identity: its journal entries follow that and not its address.
	Owns  []Thing
	Parts []Claim
	// Edits are claims on a file that the resource writes to, and that is not its
	// identity. A link at that path is followed.
	Edits []Claim
	// Fills lists directories that get their content from the resource. Whoever claims
	// or needs a path at or below one comes after it.
	Fills []Thing
	// Makes lists paths that come of the resource's work, which does not manage them.
	Makes []Thing
	// Arbiter finds the disagreements that a comparison of wants cannot, as between
	// patterns. It is given all holders of the file in Edits, or else of the resource's own thing.
	Arbiter func([]Holder) []Dispute

	// Needs lists what must be there first. Its owners get an automatic edge, and for
	// a path that has none, those of the nearest path above it.
	Needs []Thing
	// Reads lists directories whose managed entries must be settled first, even
	// those that are to be absent.
	Reads []Thing

	// Follows says that a link at the path in Parts is followed.
	Follows bool
	// Removes says that what is owned is to be absent, so that those who need
	// it go first.
	Removes bool
	// List says that what is owned may grow and shrink, so the address is the identity.
	List bool
	// Tentative says that the identity depends on optional arguments, which look the
	// same unset as unknown. The claims then count only once all arguments are known.
	Tentative bool
}

// Dispute names two holders that disagree, by their indexes, and about what.
type Dispute struct {
	First, Second int
	About         string
}

// claimSet is the claims of one vertex in one list, with paths as they really lead.
type claimSet struct {
	// identity is as it was written, since links may change. It is zero if the
	// address stands in.
	identity Thing
	// all starts with the owned claims.
	all   []Claim
	owned int
	// written is the resource's path, and real where that leads.
	written, real string
	follows       bool
}

func (v *Vertex) claims() Claims {
	claimer, ok := v.Resource.(Claimer)
	if !ok {
		return Claims{}
	}
	c := claimer.Claims()
	if c.Tentative && (v.Unknown || v.Err != nil) {
		for _, edit := range c.Edits {
			c.Makes = append(c.Makes, edit.Thing)
		}
		c.Owns, c.Parts, c.Edits = nil, nil, nil
	}
	unnamed := func(t Thing) bool { return t.Name == "" }
	onUnnamed := func(c Claim) bool { return c.Name == "" }
	c.Owns, c.Needs, c.Makes = slices.DeleteFunc(c.Owns, unnamed), slices.DeleteFunc(c.Needs, unnamed), slices.DeleteFunc(c.Makes, unnamed)
	c.Parts, c.Edits = slices.DeleteFunc(c.Parts, onUnnamed), slices.DeleteFunc(c.Edits, onUnnamed)
	return c
}

func claimsOf(vertices []*Vertex) []Claims {
	claims := make([]Claims, len(vertices))
	for i, v := range vertices {
		claims[i] = v.claims()
	}
	return claims
}

// set takes every path to lead where it says.
func (c Claims) set() claimSet {
	s := claimSet{all: c.Parts, follows: c.Follows || len(c.Edits) > 0}
	if len(c.Owns) > 0 {
		s.all = append(claimsOn(nil, c.Owns, PartWhole), c.Parts...)
	}
	s.owned = len(s.all)
	if s.owned > 0 && !c.List {
		s.identity = s.all[0].Thing
	}
	s.all = claimsOn(append(s.all, c.Edits...), c.Fills, PartTree)
	if i := slices.IndexFunc(s.all, Claim.IsPath); i >= 0 {
		s.written, s.real = s.all[i].Name, s.all[i].Name
	}
	s.all = claimsOn(s.all, c.Makes, PartUse)
	return s
}

func claimsOn(list []Claim, things []Thing, part string) []Claim {
	for _, thing := range things {
		list = append(list, Claim{Thing: thing, Part: part})
	}
	return list
}

// exclusionKey is the same for all owners of a path, however they have written it.
func (s claimSet) exclusionKey(identity string) string {
	if s.identity.IsPath() && s.real != s.written {
		return Path(s.real).key()
	}
	return identity
}

// leadingTo returns the set with its path at another place.
func (s claimSet) leadingTo(real string) claimSet {
	if real == s.real {
		return s
	}
	s.all = slices.Clone(s.all)
	for i, claim := range s.all {
		if claim.Thing == Path(s.real) && claim.Part != PartUse {
			s.all[i].Name = real
		}
	}
	s.real = real
	return s
}

// byThing visits the claims on each thing, and tells whether that is owned.
func (s claimSet) byThing(visit func(claims []Claim, owned bool)) {
	for start, end := 0, 0; start < len(s.all); start = end {
		for end < len(s.all) && s.all[end].Thing == s.all[start].Thing {
			end++
		}
		visit(s.all[start:end:end], start < s.owned)
	}
}

func (s claimSet) ownedThings() (things []Thing) {
	s.byThing(func(claims []Claim, owned bool) {
		if owned {
			things = append(things, claims[0].Thing)
		}
	})
	return things
}

// subjects returns what people take the resource to manage. Its path stands for an
// identity that is made from that.
func (s claimSet) subjects() []Thing {
	things := slices.DeleteFunc(s.ownedThings(), func(t Thing) bool { return !t.IsPath() && s.written != "" && strings.HasPrefix(t.Name, s.written) })
	if s.real != "" && !slices.Contains(things, Path(s.real)) {
		things = append(things, Path(s.real))
	}
	return things
}

func wantOf(claims []Claim, part string) (want string, ok bool) {
	for _, claim := range claims {
		if claim.Part == part {
			return claim.Want, true
		}
	}
	return "", false
}
