package instancegroup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd/groups"
)

type group struct {
	Name       string            `tend:"name,required" doc:"The group's name, which is the same in the whole fleet."`
	State      string            `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the group is declared."`
	Hosts      []string          `tend:"hosts" doc:"Hosts that are always members. Each must have registered."`
	Minimum    int               `tend:"minimum" doc:"The least number of members."`
	Percentage int               `tend:"percentage" doc:"The least share of the live hosts that policy could pick, from 0 to 100, rounded up."`
	Labels     map[string]string `tend:"labels" doc:"Policy picks only hosts that have all of these."`
	Rebalance  bool              `tend:"rebalance" doc:"Let policy replace a healthy member if that spreads the groups more evenly over the hosts."`
	Controller string            `tend:"controller" doc:"Another group, which must exist. It makes this one isolated."`

	*shared
}

func (g *group) Validate() error {
	problems := []error{checkName("name", "group", g.Name)}
	refuse := func(argument, format string, args ...any) {
		problems = append(problems, &resource.ArgumentError{Argument: argument, Problem: fmt.Sprintf(format, args...)})
	}
	for _, host := range g.Hosts {
		problems = append(problems, checkName("hosts", "host", host))
	}
	if g.Minimum < 0 {
		refuse("minimum", "it cannot be negative")
	}
	if g.Percentage < 0 || g.Percentage > 100 {
		refuse("percentage", "it must be from 0 to 100, and is %d", g.Percentage)
	}
	if g.Controller != "" {
		problems = append(problems, checkName("controller", "group", g.Controller))
		if g.Controller == g.Name {
			refuse("controller", "a group cannot be its own controller, which would be a cycle")
		}
	}
	return errors.Join(problems...)
}

// Claims does not say that an absent group is removed, as those who read it must
// still come after it.
func (g *group) Claims() resource.Claims {
	return resource.Claims{Owns: []resource.Thing{claim(g.Name)}, Needs: []resource.Thing{claim(controllerOf(g.spec()))}}
}

// spec is nil for a group that is to be absent.
func (g *group) spec() *groups.Spec {
	if g.State == "absent" {
		return nil
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(g.Hosts)))
	return &groups.Spec{Hosts: hosts, Minimum: g.Minimum, Percentage: g.Percentage, Labels: g.Labels, Rebalance: g.Rebalance, Controller: g.Controller}
}

func controllerOf(spec *groups.Spec) string {
	if spec == nil {
		return ""
	}
	return spec.Controller
}
