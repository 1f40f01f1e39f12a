package service

import (
	"context"
	"errors"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/service/internal/systemd"
)

// Import describes a unit of the system's manager.
func (s *service) Import(ctx context.Context, name string) (resource.Imported, error) {
	s.Name = name
	found := resource.Imported{Label: strings.TrimSuffix(name, ".service")}
	if err := s.Validate(); err != nil {
		return found, err
	}
	unit, err := s.managers.Of(systemd.System).Inspect(ctx, s.unit())
	switch {
	case err != nil:
		return found, err
	case unit.LoadState == "not-found" && unit.FileState == "":
		return found, errors.New("systemd has no such unit")
	case unit.Running() && !unit.Masked():
		s.State = running
	case unit.Stopped():
		s.State = stopped
	default:
		found.Notes = append(found.Notes, "state is left out, since the unit is "+unit.State()+" and "+unit.FileState)
	}
	switch { // the others are not settings, or do not outlast a boot
	case unit.FileState == "masked":
		s.Masked = new(true)
	case unit.Enablement != systemd.PartlyEnabled:
		s.Enabled = enablement(unit)
	}
	if unit.Outdated {
		found.Notes = append(found.Notes, "its files have changed since systemd read them, which a plan will show")
	}
	return found, nil
}
