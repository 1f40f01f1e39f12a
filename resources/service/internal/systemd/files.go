package systemd

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Edit is a change to the links of a unit.
type Edit string

// The edits.
const (
	Enable  Edit = "enable"
	Disable Edit = "disable"
	Mask    Edit = "mask"
	Unmask  Edit = "unmask"
)

// Edit changes a unit's links for good, and has the manager read them again.
func (m *Manager) Edit(ctx context.Context, edit Edit, unit Unit) error {
	m.files.Lock()
	defer m.files.Unlock()
	c, err := m.connect(ctx)
	if err != nil {
		return err
	}
	names := []string{unit.Name}
	switch {
	case unit.InitScript && (edit == Enable || edit == Disable):
		_, err = systemctl(ctx, string(edit), unit.Name)
	case edit == Enable:
		_, _, err = c.EnableUnitFilesContext(ctx, names, false, false)
	case edit == Disable:
		err = m.disable(ctx, c, names)
	case edit == Mask:
		_, err = c.MaskUnitFilesContext(ctx, names, false, false)
	case edit == Unmask:
		_, forNow := c.UnmaskUnitFilesContext(ctx, names, true)
		_, err = c.UnmaskUnitFilesContext(ctx, names, false)
		err = cmp.Or(forNow, err)
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", edit, unit.Name, err)
	}
	return c.reload(ctx)
}

// disable puts back the links by which units have their files, which systemd removes too.
func (m *Manager) disable(ctx context.Context, c *connection, names []string) error {
	files := c.unitFileLinks()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // a stop halfway would lose the unit
	defer cancel()
	for _, forNow := range []bool{true, false} {
		_, err := c.DisableUnitFilesContext(ctx, names, forNow)
		err = cmp.Or(m.makeLinks(ctx, files), err)
		if err != nil {
			return err
		}
	}
	return nil
}

// ReloadFor has the manager read all unit files again, unless it has done so for
// another unit since this one was found outdated.
func (m *Manager) ReloadFor(ctx context.Context, name string) error {
	m.files.Lock()
	defer m.files.Unlock()
	if unit, err := m.inspect(ctx, name); err != nil || !unit.Outdated {
		return err
	}
	c, err := m.connect(ctx)
	if err != nil {
		return err
	}
	return c.reload(ctx)
}

func (c *connection) reload(ctx context.Context) error {
	if err := c.ReloadContext(ctx); err != nil {
		return fmt.Errorf("daemon-reload: %w", err)
	}
	return nil
}
