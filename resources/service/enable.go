package service

import (
	"fmt"
	"strconv"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/service/internal/systemd"
)

func flagDiff(field string, after bool) resource.Diff {
	return resource.Diff{Field: field, Before: strconv.FormatBool(!after), After: strconv.FormatBool(after)}
}

func (v *visit) unmask(want goal) error {
	if !is(want.Masked, false) || !v.unit.Masked() {
		return nil
	}
	return v.edit(systemd.Unmask, flagDiff("masked", false))
}

func (v *visit) mask(want goal) error {
	if !is(want.Masked, true) || v.unit.FileState == "masked" {
		return nil
	}
	return v.edit(systemd.Mask, flagDiff("masked", true))
}

// enablement is nil for a unit that has no links to make or remove.
func enablement(unit systemd.Unit) *bool {
	switch unit.Enablement {
	case systemd.Enabled:
		return new(true)
	case systemd.Disabled, systemd.PartlyEnabled:
		return new(false)
	}
	return nil
}

func (v *visit) enable(want goal) error {
	if want.Enabled == nil {
		return nil
	}
	if enablement(v.unit) == nil {
		return v.checkFixed(*want.Enabled)
	}
	edit, wanted := systemd.Disable, systemd.Disabled
	if *want.Enabled {
		edit, wanted = systemd.Enable, systemd.Enabled
	}
	if v.unit.Enablement == wanted {
		return nil
	}
	err := v.edit(edit, flagDiff("enabled", *want.Enabled))
	if err == nil && !v.run.Info().Dry && is(enablement(v.unit), true) != *want.Enabled {
		err = fmt.Errorf("%w: systemd still calls %s %s", resource.ErrNotConverging, v.name, v.unit.FileState)
	}
	return err
}

// checkFixed judges a unit that cannot be enabled or disabled as systemctl does, which
// lets a static one pass: a socket, a device or another unit may start that.
func (v *visit) checkFixed(enabled bool) error {
	switch {
	case v.run.Cause().Reverting || v.run.Cause().Undoing || v.unit.Outdated || v.unit.LoadState != "loaded":
	case v.unit.Enablement == systemd.AlwaysWanted && !enabled:
		return fmt.Errorf("%s is generated, so it cannot be disabled: change what it is generated from, or mask it", v.name)
	case v.unit.Enablement == systemd.NeverWanted && enabled:
		return fmt.Errorf("%s is %s, so it cannot be enabled, and does not start at boot", v.name, v.unit.FileState)
	case v.unit.Enablement == systemd.NoInstall && v.run.Cause().Started:
		v.run.Warn("enabled has no effect, since %s is %s", v.name, v.unit.FileState)
	}
	return nil
}

// edit keeps the links as they are, since enable and mask would bring back only the usual ones.
func (v *visit) edit(edit systemd.Edit, diff resource.Diff) error {
	now, err := v.current()
	if err != nil {
		return err
	}
	was := goal{Masked: now.Masked, Masks: now.Masks}
	if diff.Field == "enabled" {
		was = goal{Enabled: now.Enabled, Links: now.Links}
	}
	return v.change(diff, []resource.Original{{Part: diff.Field, State: was}}, func() error {
		return v.manager.Edit(v.ctx, edit, v.unit)
	})
}

// current describes the unit such that a revert can bring it back.
func (v *visit) current() (goal, error) {
	now := goal{State: stateOf(v.unit), Enabled: enablement(v.unit), Masked: new(v.unit.FileState == "masked")}
	links, err := v.manager.Links(v.ctx, v.unit)
	for _, link := range links {
		if link.IsMask() {
			now.Masks = append(now.Masks, link)
		} else {
			now.Links = append(now.Links, link)
		}
	}
	return now, err
}

func (v *visit) relink(want goal) error { return v.restore("enabled", want.Links) }

func (v *visit) remask(want goal) error {
	if v.run.Info().Dry && is(want.Masked, true) && v.unit.FileState != "masked" {
		return nil // the plan has the mask already
	}
	return v.restore("masked", want.Masks)
}

func (v *visit) restore(field string, links []systemd.Link) error {
	for _, link := range systemd.Missing(links) {
		err := v.change(resource.Diff{Field: field, Item: link.Path, After: link.Target}, nil, func() error {
			return v.manager.Restore(v.ctx, []systemd.Link{link})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
