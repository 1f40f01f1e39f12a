package systemd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	unitfile "github.com/coreos/go-systemd/v22/unit"

	"github.com/tend/tend/resources/internal/admin"
)

// Enablement says whether a unit starts at boot, where its file state alone does not.
type Enablement int

// The enablements.
const (
	// NoInstall is for a unit that is static, masked, bad or missing.
	NoInstall Enablement = iota
	Disabled
	// PartlyEnabled has links to remove, but not all that enabling would make for good.
	PartlyEnabled
	Enabled
	// AlwaysWanted and NeverWanted are for a generated or transient unit, which systemctl cannot change.
	AlwaysWanted
	NeverWanted
)

// findEnablement is told of the units that led here by Also=, which may form a circle.
func (c *connection) findEnablement(ctx context.Context, u *Unit, files, seen []string) (err error) {
	switch {
	case u.FileState == "enabled":
		u.Enablement = Enabled
	case u.FileState == "enabled-runtime":
		u.Enablement = PartlyEnabled
	case u.FileState == "disabled", strings.HasPrefix(u.FileState, "linked"):
		u.Enablement = Disabled
	case u.FileState == "indirect":
		return c.followAlso(ctx, u, files, append(seen, u.Name))
	case u.InitScript:
		u.Enablement, err = scriptEnablement(ctx, u.Name)
	case u.FileState == "generated", u.FileState == "transient":
		u.Enablement = NeverWanted
		if u.FileState == "generated" && c.isWanted(u.Name) {
			u.Enablement = AlwaysWanted
		}
	}
	return err
}

// followAlso judges an indirect unit by the units that enabling it enables. One with
// rules of its own is called indirect only because of a link under another name.
func (c *connection) followAlso(ctx context.Context, u *Unit, files, seen []string) error {
	also, hasRules := readInstall(files)
	if hasRules {
		u.Enablement = Disabled
		return nil
	}
	for _, name := range also {
		name = expand(name, u.Name)
		if slices.Contains(seen, name) {
			continue
		}
		other, err := c.inspect(ctx, name, seen)
		if err != nil {
			return err
		}
		u.Also = append(append(u.Also, other.Name), other.Also...)
		switch {
		case other.Enablement < Disabled || other.Enablement > Enabled:
		case u.Enablement == NoInstall:
			u.Enablement = other.Enablement
		case u.Enablement != other.Enablement:
			u.Enablement = PartlyEnabled
		}
	}
	return nil
}

func readInstall(files []string) (also []string, hasRules bool) {
	for _, file := range files {
		text, _ := os.ReadFile(file) // systemd has read it, and a change is seen as one
		options, _ := unitfile.DeserializeOptions(strings.NewReader(string(text)))
		for _, option := range options {
			switch {
			case option.Section != "Install":
			case option.Name == "Also":
				also = append(also, strings.Fields(strings.ReplaceAll(option.Value, "\\\n", " "))...)
			case slices.Contains([]string{"WantedBy", "RequiredBy", "UpheldBy", "Alias"}, option.Name):
				hasRules = hasRules || option.Value != ""
			}
		}
	}
	return also, hasRules
}

// expand replaces the specifiers that stand for parts of a unit's name.
func expand(text, unit string) string {
	stem := strings.TrimSuffix(unit, filepath.Ext(unit))
	prefix, instance, _ := strings.Cut(stem, "@")
	last := prefix[strings.LastIndexByte(prefix, '-')+1:]
	return strings.NewReplacer("%n", unit, "%N", stem, "%p", prefix, "%i", instance, "%j", last).Replace(text)
}

func (c *connection) isWanted(name string) bool {
	return slices.ContainsFunc(c.searchPath, func(dir string) bool {
		return slices.ContainsFunc(linksBelow(dir), func(link Link) bool {
			return filepath.Base(link.Path) == name && filepath.Dir(link.Path) != dir
		})
	})
}

// scriptEnablement asks systemctl, since the manager knows nothing of runlevels.
func scriptEnablement(ctx context.Context, name string) (Enablement, error) {
	answer, err := systemctl(ctx, "is-enabled", name)
	_, answered := errors.AsType[*admin.Failure](err)
	switch {
	case err == nil:
		return Enabled, nil
	case answered && strings.TrimSpace(answer) == "disabled":
		return Disabled, nil
	}
	return NoInstall, err
}

func systemctl(ctx context.Context, verb, name string) (string, error) {
	return admin.Output(ctx, "systemctl", "--no-ask-password", verb, "--", name)
}
