package apt

import (
	"context"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// Offers asks about all the names at once, and then about each that may be virtual.
func (Apt) Offers(ctx context.Context, _ *manager.Database, names []string) (map[string]manager.Offer, error) {
	const most = 500 // so that the answer is not cut
	offers := map[string]manager.Offer{}
	for some := range slices.Chunk(names, most) {
		policy, err := admin.Output(ctx, append([]string{"apt-cache", literally, "policy", "--"}, some...)...)
		if err != nil {
			return nil, err
		}
		found := parsePolicy(policy)
		for _, name := range some {
			i := slices.IndexFunc(found, func(o manager.Offer) bool { return o.Name == name })
			if i < 0 {
				i = slices.IndexFunc(found, func(o manager.Offer) bool { return strings.HasPrefix(o.Name, name+":") })
			}
			if i >= 0 {
				offers[name] = found[i]
			}
		}
	}
	for name, offer := range offers {
		if offer.Candidate == "" {
			details, err := admin.Output(ctx, "apt-cache", literally, "showpkg", "--", name)
			if err != nil {
				return nil, err
			}
			offer.Providers = parseProviders(details)
			offers[name] = offer
		}
	}
	return offers, nil
}

// parsePolicy reads, for each package:
//
//	name:
//	  Candidate: 2.0
//	  Version table:
//	 *** 2.0 500
//	        500 file:/repository ./ Packages
func parsePolicy(text string) (offers []manager.Offer) {
	for line := range strings.Lines(text) {
		words := strings.Fields(strings.Replace(line, " *** ", "     ", 1))
		switch last := len(offers) - 1; {
		case len(words) == 1 && line[0] != ' ':
			offers = append(offers, manager.Offer{Name: strings.TrimSuffix(words[0], ":")})
		case last < 0 || len(words) < 2:
		case words[0] == "Candidate:" && words[1] != "(none)":
			offers[last].Candidate = words[1]
		case strings.HasPrefix(line, " *** ") || strings.HasPrefix(line, "     "+words[0]):
			offers[last].Versions = append(offers[last].Versions, words[0])
		}
	}
	return offers
}

func parseProviders(text string) (names []string) {
	_, list, _ := strings.Cut(text, "\nReverse Provides:")
	for line := range strings.Lines(list) {
		if words := strings.Fields(line); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return manager.PreferNative(names)
}

// Inspect returns the name, with its architecture, and the version of a .deb file.
func (Apt) Inspect(ctx context.Context, path string) (name, version string, err error) {
	text, err := admin.Output(ctx, "dpkg-deb", "--show", "--showformat=${Package}:${Architecture} ${Version}", "--", path)
	if err != nil {
		return "", "", err
	}
	name, version, _ = strings.Cut(text, " ")
	return name, version, nil
}
