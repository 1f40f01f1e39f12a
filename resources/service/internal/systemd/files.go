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
	l, err := m.connect(ctx)
	if err != nil {
		return err
	}
	names := []string{unit.Name}
	switch {
	case unit.InitScript && (edit == Enable || edit == Disable):
		_, err = systemctl(ctx, string(edit), unit.Name)
	case edit == Enable:
		_, _, err = l.EnableUnitFilesContext(ctx, names, false, false)
	case edit == Disable:
		err = m.disable(ctx, l, names)
	case edit == Mask:
		_, err = l.MaskUnitFilesContext(ctx, names, false, false)
	case edit == Unmask:
		_, forNow := l.UnmaskUnitFilesContext(ctx, names, true)
		_, err = l.UnmaskUnitFilesContext(ctx, names, false)
		err = cmp.Or(forNow, err)
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", edit, unit.Name, err)
	}
	return l.reload(ctx)
}

// disable puts back the links by which units have their files, which systemd removes too.
func (m *Manager) disable(ctx context.Context, l *link, names []string) error {
	files := l.unitFileLinks()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // a stop halfway would lose the unit
	defer cancel()
	for _, forNow := range []bool{true, false} {
		_, err := l.DisableUnitFilesContext(ctx, names, forNow)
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
	l, err := m.connect(ctx)
	if err != nil {
		return err
	}
	return l.reload(ctx)
}

func (l *link) reload(ctx context.Context) error {
	if err := l.ReloadContext(ctx); err != nil {
		return fmt.Errorf("daemon-reload: %w", err)
	}
	return nil
}
