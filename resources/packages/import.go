package packages

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// Import pins the version only of a package on hold, since a pin undoes upgrades.
func (r *packageSet) Import(_ context.Context, name string) (resource.Imported, error) {
	found := resource.Imported{Label: name}
	h, err := r.shared.host()
	if err != nil {
		return found, err
	}
	database, err := h.database.Get()
	if err != nil {
		return found, err
	}
	have := database.Get(name)
	r.Name = name
	if have.Held {
		r.Version, r.Hold = have.Version, &have.Held
	}
	switch providers := database.Providers(name); {
	case have.Status == manager.Installed:
		return found, nil
	case have.Status == manager.Broken:
		return found, errors.New("it is only half installed")
	case providers != nil:
		return found, fmt.Errorf("it is a virtual package, provided by %s", strings.Join(providers, ", "))
	}
	return found, errors.New("it is not installed")
}
