// Package service has the kind that manages systemd's units.
package service

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/service/internal/systemd"
)

//go:embed service.md
var doc string

// Kinds returns the kind service. Its resources share one connection to each manager.
func Kinds() []*resource.Kind {
	managers := &systemd.Managers{}
	return []*resource.Kind{{
		Name: "service", Doc: doc, Reloads: true, Timeout: 10 * time.Minute, Release: managers.Close,
		New: func() resource.Resource { return &service{managers: managers} },
	}}
}
