package dnf

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// spec spells a target as name[-version][.architecture].
func spec(target manager.Target) string {
	if target.File != "" {
		return target.File
	}
	name, architecture, _ := strings.Cut(target.Name, ":")
	return strings.TrimSuffix(strings.TrimSuffix(name+"-"+target.Version, "-")+"."+architecture, ".")
}

// commands has the removals first, since dnf does one or the other and they may be in the way.
func commands(r manager.Request, answer string) (all [][]string) {
	dnf := []string{"dnf", answer, "--color=never", "--setopt=clean_requirements_on_remove=false", "--setopt=exit_on_lock=false"}
	if r.Recommends != "" {
		dnf = append(dnf, "--setopt=install_weak_deps="+r.Recommends)
	}
	var remove, install []string
	for _, p := range r.Remove {
		remove = append(remove, p.Bare()+"."+p.Architecture)
	}
	for _, target := range r.Install {
		install = append(install, spec(target))
	}
	if remove != nil {
		all = append(all, slices.Concat(dnf, []string{"remove", "--"}, remove))
	}
	if install != nil {
		all = append(all, slices.Concat(dnf, []string{"install", "--"}, install))
	}
	return all
}

// Removals reads the table that dnf shows before it asks.
func (DNF) Removals(ctx context.Context, r manager.Request) (names []string, err error) {
	for _, argv := range commands(r, "--assumeno") {
		if r.Remove != nil { // they will be out of the way by then
			argv = slices.Insert(argv, 1, "--allowerasing")
		}
		table, err := admin.Output(ctx, argv...)
		if err != nil && !admin.Said(err, "Operation aborted") {
			return nil, err
		}
		names = append(names, removedIn(table)...)
	}
	return names, nil
}

func removedIn(table string) (names []string) {
	removing := false
	lines := strings.Split(table, "\n")
	for i, line := range lines {
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case line[0] != ' ':
			removing = words[0] == "Removing:" || words[0] == "Removing"
		case removing && line[1] != ' ': // a long name has the rest of its row on the next line
			row := strings.Fields(strings.Join(lines[i:min(i+2, len(lines))], " ") + " noarch")
			names = append(names, row[0]+":"+row[1])
		case words[0] == "replacing" && len(words) > 1:
			dot := max(strings.LastIndexByte(words[1], '.'), 0)
			names = append(names, words[1][:dot]+":"+words[1][dot+1:])
		}
	}
	return names
}

// Perform carries the request out.
func (DNF) Perform(ctx context.Context, r manager.Request) error {
	for _, argv := range commands(r, "--assumeyes") {
		if _, err := admin.Output(ctx, argv...); err != nil {
			return err
		}
	}
	return nil
}

// Unneeded asks for what autoremove would take.
func (DNF) Unneeded(ctx context.Context) ([]string, error) {
	found, err := query(ctx, "--unneeded")
	return slices.Sorted(maps.Keys(found)), err
}
