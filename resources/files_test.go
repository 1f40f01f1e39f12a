package resources_test

import (
	"slices"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/resources/archive"
	"github.com/tend/tend/resources/cron"
	"github.com/tend/tend/resources/download"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/hostname"
	"github.com/tend/tend/resources/line"
	"github.com/tend/tend/resources/mount"
	"github.com/tend/tend/resources/sysctl"
)

func fileKinds() []*resource.Kind {
	return slices.Concat(file.Kinds(), line.Kinds(), cron.Kinds(), download.Kinds(), archive.Kinds(), sysctl.Kinds(), hostname.Kinds(), mount.Kinds())
}

func TestUnknownPathClaimsNothing(t *testing.T) {
	for _, kind := range fileKinds() {
		owned := kind.New().(resource.Claimer).Claims().Owns
		if kind.Name != "hostname" && slices.ContainsFunc(owned, func(c resource.Thing) bool { return c.Name != "" }) { // a host has one name
			t.Errorf("%s owns %v", kind.ID(), owned)
		}
	}
}

func TestEverythingIsDocumented(t *testing.T) {
	for _, kind := range fileKinds() {
		for _, described := range []any{kind.New(), kind.Outputs} {
			for _, field := range schema.Of(described).Fields {
				if field.Doc == "" || kind.Doc == "" {
					t.Errorf("%s.%s has no documentation", kind.ID(), field.Name)
				}
			}
		}
	}
}
