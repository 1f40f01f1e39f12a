package dnf

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// query returns the versions of each package that matches, by name:architecture. It
// never downloads, so before the first refresh there are none.
func query(ctx context.Context, arguments ...string) (map[string][]string, error) {
	text, err := admin.Output(ctx, append([]string{"dnf", "--quiet", "--cacheonly", "repoquery", "--queryformat=%{name}:%{arch} %{evr}"}, arguments...)...)
	if admin.Said(err, "Cache-only enabled but no cache") {
		return nil, nil
	}
	found := map[string][]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 && !strings.HasSuffix(fields[0], ":src") {
			found[fields[0]] = append(found[fields[0]], strings.TrimPrefix(fields[1], "0:"))
		}
	}
	return found, err
}

// Offers asks about all the names at once, and then about each that may be virtual.
func (DNF) Offers(ctx context.Context, db *manager.Database, names []string) (map[string]manager.Offer, error) {
	arguments := []string{"--"}
	for _, name := range names {
		arguments = append(arguments, spec(manager.Target{Name: name}))
	}
	found, err := query(ctx, arguments...)
	versions := map[string][]string{}
	for name, more := range found {
		versions[db.Canonical(name)] = append(versions[db.Canonical(name)], more...)
	}
	offers := map[string]manager.Offer{}
	for i := 0; err == nil && i < len(names); i++ {
		offer := manager.Offer{Name: names[i], Versions: versions[names[i]]}
		if have := db.Get(offer.Name); have.Present() {
			offer.Versions = append(offer.Versions, have.Version)
		}
		if offer.Versions == nil {
			offer.Providers, err = providers(ctx, db, offer.Name)
		} else {
			slices.SortFunc(offer.Versions, func(a, b string) int { return compareVersions(b, a) })
			offer.Versions, offer.Candidate = slices.Compact(offer.Versions), offer.Versions[0]
		}
		offers[offer.Name] = offer
	}
	if err != nil {
		return nil, err
	}
	return offers, followPriorities(ctx, db, offers)
}

// followPriorities lowers each candidate to what dnf would choose. Unlike repoquery,
// list minds the repositories' priorities. It shows only what is newer than the installed.
func followPriorities(ctx context.Context, db *manager.Database, offers map[string]manager.Offer) error {
	var specs []string
	for name, offer := range offers {
		if len(offer.Versions) > 1 && offer.Candidate != db.Get(name).Version {
			specs = append(specs, spec(manager.Target{Name: name}))
		}
	}
	if specs == nil {
		return nil
	}
	text, err := admin.Output(ctx, append([]string{"dnf", "--quiet", "--cacheonly", "--color=never", "list", "--available", "--"}, specs...)...)
	if err != nil && !admin.Said(err, "No matching Packages") {
		return err
	}
	_, rows, _ := strings.Cut(text, "Available Packages")
	listed := map[string]string{}
	for row := range slices.Chunk(strings.Fields(rows), 3) { // name.arch, version and repository, on one line or more
		dot := strings.LastIndexByte(row[0], '.')
		if dot > 0 && len(row) == 3 {
			listed[db.Canonical(row[0][:dot]+":"+row[0][dot+1:])] = row[1]
		}
	}
	for name, offer := range offers {
		if slices.Contains(specs, spec(manager.Target{Name: name})) {
			offer.Candidate = cmp.Or(listed[name], db.Get(name).Version, offer.Candidate)
			offers[name] = offer
		}
	}
	return nil
}

func providers(ctx context.Context, db *manager.Database, name string) (names []string, err error) {
	found, err := query(ctx, "--whatprovides="+name)
	for provider := range found {
		names = append(names, db.Canonical(provider))
	}
	return manager.PreferNative(names), err
}

// compareVersions orders [epoch:]version-release as rpm does.
func compareVersions(a, b string) int {
	parts := func(text string) (epoch, version, release string) {
		epoch, rest, ok := strings.Cut(text, ":")
		if !ok {
			epoch, rest = "0", text
		}
		version, release, _ = strings.Cut(rest, "-")
		return epoch, version, release
	}
	epochA, versionA, releaseA := parts(a)
	epochB, versionB, releaseB := parts(b)
	return cmp.Or(compareParts(epochA, epochB), compareParts(versionA, versionB), compareParts(releaseA, releaseB))
}

// The classes of a version's segments, oldest first.
const (
	tilde = iota
	end
	caret
	letters
	digits
)

func compareParts(a, b string) int {
	for {
		classA, segmentA, restA := cutSegment(a)
		classB, segmentB, restB := cutSegment(b)
		order := cmp.Compare(classA, classB)
		if order == 0 && classA == digits {
			order = cmp.Compare(len(segmentA), len(segmentB))
		}
		if order = cmp.Or(order, cmp.Compare(segmentA, segmentB)); order != 0 || classA == end {
			return order
		}
		a, b = restA, restB
	}
}

func cutSegment(text string) (class int, segment, rest string) {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	switch text = strings.TrimLeft(text, "._+"); {
	case text == "":
		return end, "", ""
	case text[0] == '~':
		return tilde, "", text[1:]
	case text[0] >= '0' && text[0] <= '9':
		rest = strings.TrimLeft(text, "0123456789")
		return digits, strings.TrimLeft(text[:len(text)-len(rest)], "0"), rest
	case strings.ContainsAny(text[:1], alphabet):
		rest = strings.TrimLeft(text, alphabet)
		return letters, text[:len(text)-len(rest)], rest
	}
	return caret, "", text[1:]
}
