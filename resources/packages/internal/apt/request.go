package apt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

func argv(r manager.Request, mode string) []string {
	argv := []string{
		"apt-get", mode, literally, "--quiet", "--allow-downgrades", "--no-auto-remove", "--option=Dpkg::Use-Pty=false",
		"--option=Dpkg::Options::=--force-confdef", "--option=Dpkg::Options::=--force-confold",
		fmt.Sprint("--option=APT::Get::Purge=", r.Purge),
	}
	if r.Recommends != "" {
		argv = append(argv, "--option=APT::Install-Recommends="+r.Recommends)
	}
	argv = append(argv, "install", "--")
	for _, target := range r.Install {
		argv = append(argv, cmp.Or(target.File, strings.TrimSuffix(target.Name+"="+target.Version, "=")))
	}
	for _, p := range r.Remove {
		argv = append(argv, p.Name+"-")
	}
	return argv
}

// Removals returns all the packages that the request would remove, or why it cannot be met.
func (Apt) Removals(ctx context.Context, r manager.Request) ([]string, error) {
	return removals(ctx, argv(r, "--simulate")...)
}

// Unneeded returns the packages that came as dependencies, and that nothing needs now.
func (Apt) Unneeded(ctx context.Context) ([]string, error) {
	return removals(ctx, "apt-get", "--simulate", "autoremove")
}

func removals(ctx context.Context, argv ...string) (names []string, err error) {
	text, err := admin.Output(ctx, argv...)
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && (words[0] == "Remv" || words[0] == "Purg") {
			names = append(names, words[1])
		}
	}
	return names, err
}

// Perform carries the request out. It asks no questions, and keeps changed configuration files.
func (Apt) Perform(ctx context.Context, r manager.Request) error {
	return change(ctx, packageLocks(), "", argv(r, "--assume-yes")...)
}

// Repair configures what is unpacked, and installs again what is torn.
func (Apt) Repair(ctx context.Context, db *manager.Database) error {
	err := change(ctx, packageLocks(), "", "dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
	var again manager.Request
	for _, name := range db.Select(func(p manager.Package) bool { return p.NeedsReinstall && !p.Leaving }) {
		again.Install = append(again.Install, manager.Target{Name: name})
	}
	if err == nil && again.Install == nil {
		return nil
	}
	return change(ctx, packageLocks(), "", slices.Insert(argv(again, "--assume-yes"), 1, "--reinstall", "--fix-broken", "--no-remove")...)
}

// Hold sets dpkg's selections, which is quicker than apt-mark.
func (Apt) Hold(ctx context.Context, packages []manager.Package, held bool) error {
	selection := map[bool]string{true: "hold", false: "install"}[held]
	var selections strings.Builder
	for _, p := range packages {
		fmt.Fprintf(&selections, "%s:%s %s\n", p.Bare(), p.Architecture, selection)
	}
	return change(ctx, packageLocks(), selections.String(), "dpkg", "--set-selections")
}
