package packages

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tend/tend/engine/resource"
)

// The parts of a package, besides [engine.PartState].
const (
	versionPart = "version"
	holdPart    = "hold"
)

var nativeArchitectures = append(map[string][]string{"amd64": {"amd64", "x86_64"}, "arm64": {"arm64", "aarch64"}}[runtime.GOARCH], "all", "noarch", "native")

// claim drops an architecture that is the host's own. It cannot ask the database,
// as a program is also checked where there is none.
func claim(name string) resource.Thing {
	bare, architecture, _ := strings.Cut(name, ":")
	if slices.Contains(nativeArchitectures, architecture) {
		name = bare
	}
	return resource.Package(name)
}

func (r *packageSet) choosesVersion() bool {
	return r.Version != "" || r.Source != "" || r.State == latest
}

func (r *packageSet) parts(thing resource.Thing) []resource.Claim {
	if r.removes() {
		return []resource.Claim{{Thing: thing, Part: resource.PartState, Want: absent}}
	}
	parts := []resource.Claim{{Thing: thing, Part: resource.PartState, Want: present}}
	if r.choosesVersion() {
		parts = append(parts, resource.Claim{Thing: thing, Part: versionPart, Want: cmp.Or(r.Version, r.Source, latest)})
	}
	if r.Hold != nil || r.State == latest { // which a hold would defeat
		parts = append(parts, resource.Claim{Thing: thing, Part: holdPart, Want: strconv.FormatBool(r.Hold != nil && *r.Hold)})
	}
	return parts
}

func (r *packageSet) Claims() resource.Claims {
	claims := resource.Claims{Removes: r.removes(), List: r.Name == ""}
	for _, name := range r.names() {
		claims.Parts = append(claims.Parts, r.parts(claim(name))...)
		if !r.removes() && !r.choosesVersion() {
			claims.Needs = append(claims.Needs, claim(name)) // a block that chooses the version goes first
		}
	}
	if r.removes() {
		return claims
	}
	claims.Needs = append(claims.Needs, resource.Path(r.Source), resource.Path("/etc/apt/sources.list"))
	for _, dir := range []string{
		"/etc/apt/sources.list.d", "/etc/apt/trusted.gpg.d", "/etc/apt/keyrings", "/usr/share/keyrings",
		"/etc/apt/preferences.d", "/etc/apt/apt.conf.d", "/etc/yum.repos.d", "/etc/pki/rpm-gpg",
	} {
		claims.Reads = append(claims.Reads, resource.Path(dir))
	}
	return claims
}

// joined gives a goal that moves files the version and the hold of the other blocks, so that
// none has to downgrade what this one installs, and their hold is no obstacle.
func (c *convergence) joined(g goal) goal {
	have := c.db.Get(g.name)
	if c.reverting || !g.installs() || g.stateIsMet(have) {
		return g
	}
	for _, h := range c.run.Neighbours().Holders(claim(g.written)) {
		other, ok := h.Resource.(*packageSet)
		if !ok || h.Status != resource.Declared {
			continue
		}
		g.version = cmp.Or(g.version, other.Version)
		if g.hold == nil && other.Hold != nil && have.Held {
			g.hold = other.Hold
		}
	}
	return g
}

// providedBy returns the virtual names that only this package meets.
func (c *convergence) providedBy(name string) (virtuals []string) {
	for provided := range strings.SplitSeq(c.db.Get(name).Provides, ",") {
		virtual, _, _ := strings.Cut(strings.TrimSpace(provided), " ")
		if virtual != "" && !c.db.Get(virtual).Present() && len(c.db.Providers(virtual)) == 1 {
			virtuals = append(virtuals, virtual)
		}
	}
	return virtuals
}

// stayers are the holders whose parts a revert must leave.
type stayers []resource.Holder

// stayersOf includes the holders of a virtual name that only this package meets. It finds
// none for an undo, which takes back all of one change.
func (c *convergence) stayersOf(name string) stayers {
	all := c.run.Neighbours().Holders(claim(name))
	for _, virtual := range c.providedBy(name) {
		all = append(all, slices.DeleteFunc(c.run.Neighbours().Holders(claim(virtual)), func(h resource.Holder) bool { return !stayers{h}.want(present) })...)
	}
	return slices.DeleteFunc(all, func(h resource.Holder) bool { return !h.Stays() || c.run.Cause().Undoing })
}

func (all stayers) hold(part string) bool {
	return slices.ContainsFunc(all, func(h resource.Holder) bool { return h.Holds(part) })
}

func (all stayers) want(state string) bool {
	return slices.ContainsFunc(all, func(h resource.Holder) bool {
		wanted, _ := h.Want(resource.PartState)
		return wanted == state
	})
}
