package packages

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// goal is how one package should be.
type goal struct {
	// name starts as written, and ends as that of a real package.
	written, name string
	// state is empty if only the hold matters.
	state string
	// version is a pattern, until the goal is resolved.
	version, file string
	hold          *bool
}

func (g goal) installs() bool { return g.state == present || g.state == latest }

// stateIsMet leaves the hold aside, and whether a newer version is out.
func (g goal) stateIsMet(have manager.Package) bool {
	switch g.state {
	case absent:
		return !have.Present()
	case purged:
		return have.Status == manager.Gone
	case present, latest:
		return have.Status == manager.Installed && g.versionOf(have) != ""
	}
	return true
}

// versionOf returns the newest installed version that the goal accepts, if there is one.
func (g goal) versionOf(have manager.Package) string {
	for _, version := range have.Versions() {
		if g.accepts(version) {
			return version
		}
	}
	return ""
}

func (g goal) accepts(version string) bool {
	matches, _ := path.Match(cmp.Or(g.version, "*"), version) // only * is special in a version
	return matches
}

func (g goal) holdIsMet(have manager.Package) bool {
	return g.hold == nil || *g.hold == have.Held || !have.Present()
}

func (g goal) isMet(have manager.Package) bool { return g.stateIsMet(have) && g.holdIsMet(have) }

// needsIndex reports whether the index has a say, as it does in the dependencies of a file.
func (g goal) needsIndex(have manager.Package) bool {
	return g.installs() && (!g.stateIsMet(have) || g.state == latest && !g.isHeldBack(have))
}

// isHeldBack reports whether somebody else's hold keeps the package as it is.
func (g goal) isHeldBack(have manager.Package) bool { return have.Held && g.hold == nil }

// resolve names a real package and, where one is asked for, an exact version.
func (g goal) resolve(db *manager.Database, offer manager.Offer) (goal, error) {
	if offer.Candidate == "" && !db.Get(g.name).Present() {
		return g.resolveVirtual(db, offer)
	}
	g.name = cmp.Or(offer.Name, g.name)
	switch have := db.Get(g.name); {
	case g.state == latest && !g.isHeldBack(have):
		g.version = offer.Candidate
	case g.version == "" || g.stateIsMet(have):
	case g.accepts(offer.Candidate):
		g.version = offer.Candidate
	default:
		i := slices.IndexFunc(offer.Versions, g.accepts)
		if i < 0 {
			return g, fmt.Errorf("no version of %s matches %q: there is %s", g.name, g.version, strings.Join(offer.Versions, ", "))
		}
		g.version = offer.Versions[i]
	}
	return g, nil
}

func (g goal) resolveVirtual(db *manager.Database, offer manager.Offer) (goal, error) {
	providers := db.Providers(g.name)
	if providers == nil && len(offer.Providers) > 1 {
		return g, fmt.Errorf("%s is a virtual package: choose one of %s", g.name, strings.Join(offer.Providers, ", "))
	}
	switch providers = append(providers, offer.Providers...); {
	case providers == nil:
		return g, fmt.Errorf("unknown package %q: no source has it", g.name)
	case g.version != "" || g.state == latest:
		return g, fmt.Errorf("%s is a virtual package, which has no version: name %s instead", g.name, providers[0])
	}
	g.name = providers[0]
	return g, nil
}

// step is a resolved goal that is not met.
type step struct {
	goal
	have manager.Package
	// expected is the version that will most likely be chosen.
	expected string
	options  manager.Options
	// alone forbids removing any other package for its sake.
	alone bool
	// displaces has the others that the plan has named for removal.
	displaces []string
	err       error
}

func (s *step) movesFiles() bool { return !s.stateIsMet(s.have) }

func (s *step) movesHold() bool {
	return s.hold != nil && *s.hold != s.have.Held && (s.installs() || s.have.Present())
}

func (s *step) addTo(request *manager.Request) {
	if s.installs() {
		request.Install = append(request.Install, manager.Target{Name: s.name, Version: s.version, File: s.file})
	} else {
		request.Remove = append(request.Remove, s.have)
	}
}

func (s *step) diffs() (diffs []resource.Diff) {
	if s.movesFiles() {
		diff := resource.Diff{Field: "state", Item: s.name, Before: string(s.have.Status), After: s.state}
		switch s.have.Status {
		case manager.Gone:
			diff.Before = absent
		case manager.Installed:
			diff.Before = s.have.Version
		}
		if s.installs() {
			diff.Field, diff.After = "version", cmp.Or(s.version, s.expected, present)
		}
		diffs = append(diffs, diff)
	}
	if s.movesHold() {
		diffs = append(diffs, resource.Diff{Field: "hold", Item: s.name, Before: strconv.FormatBool(s.have.Held), After: strconv.FormatBool(*s.hold)})
	}
	return diffs
}
