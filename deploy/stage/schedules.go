package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/lang"
)

// Schedule refreshes resources at set times. It is a schedule block, or was added by command.
type Schedule struct {
	Name     string   `json:"name"`
	Cron     string   `json:"cron"`
	TimeZone string   `json:"time_zone,omitempty"`
	Refresh  []string `json:"refresh"`
}

func (s Schedule) String() string {
	return strings.TrimSpace(s.Cron+" "+s.TimeZone) + ": " + strings.Join(s.Refresh, ", ")
}

func (d *describer) schedule(in lang.Instance) {
	text := func(name string) string {
		if term, given := in.Arguments[name]; !given {
			return ""
		} else if unquoted, err := strconv.Unquote(d.text(term)); err == nil {
			return unquoted
		}
		return d.text(in.Arguments[name])
	}
	s := Schedule{Name: strings.TrimPrefix(in.Address, "schedule."), Cron: text("cron"), TimeZone: text("time_zone")}
	d.Edges = slices.DeleteFunc(d.Edges, func(e Edge) bool {
		if e.From == in.Address && e.Refresh {
			s.Refresh = append(s.Refresh, e.To)
		}
		return e.From == in.Address && e.Refresh
	})
	d.Schedules = append(d.Schedules, s)
}

// Validate has a schedule's times checked as those of a block would be.
func (s Schedule) Validate(kinds []*resource.Kind) error {
	alone := Schedule{Name: "added", Cron: s.Cron, TimeZone: s.TimeZone}
	_, problems := lang.Load(context.Background(), "", lang.Options{Kinds: kinds, Extra: map[string][]byte{"schedule": alone.source(false)}})
	if problems != nil {
		return errors.New(problems[0].Detail)
	}
	return nil
}

// CheckSchedules refuses added schedules that clash with the program's own, or that
// refresh what it does not have.
func (d Description) CheckSchedules(added []Schedule) (err error) {
	for _, s := range added {
		err = errors.Join(err, d.checkSchedule(s))
	}
	return err
}

func (d Description) checkSchedule(s Schedule) error {
	if !hclsyntax.ValidIdentifier(s.Name) {
		return fmt.Errorf("%q cannot name a schedule: use letters, digits, _ and -, and begin with a letter", s.Name)
	}
	if slices.ContainsFunc(d.Schedules, func(own Schedule) bool { return own.Name == s.Name }) {
		return fmt.Errorf("the schedule %q is both in the program and added by command: rename one, or remove the added one with tend deployment schedule", s.Name)
	}
	for _, address := range s.Refresh {
		steps, diags := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
		names := slices.DeleteFunc(steps, func(step hcl.Traverser) bool { _, key := step.(hcl.TraverseIndex); return key })
		if diags.HasErrors() || len(d.within(address)) == 0 || len(names) < 2 {
			return fmt.Errorf("the added schedule %q refreshes %s, which the program does not have", s.Name, strconv.Quote(address))
		}
		if len(names) > 2 && names.RootName() != "data" || len(names) < 3 && names.RootName() == "data" {
			return fmt.Errorf("the added schedule %q cannot refresh %s: name a block or an instance of the root module", s.Name, address)
		}
	}
	if onHosts, shared := d.scopesOf(s); onHosts && shared {
		return fmt.Errorf("the added schedule %q refreshes resources on each host and others with cluster scope: add one for each", s.Name)
	}
	return nil
}

// within returns what is at or below an address. A key must be one that every host has.
func (d Description) within(address string) (found []Resource) {
	for _, r := range d.Resources {
		if strings.HasPrefix(r.Address, address) && Covers(r.Address, address) {
			found = append(found, r)
		}
	}
	return found
}

func (d Description) scopesOf(s Schedule) (onHosts, shared bool) {
	for _, address := range s.Refresh {
		for _, r := range d.within(address) {
			onHosts, shared = onHosts || !r.Shared, shared || r.Shared
		}
	}
	return onHosts, shared
}

// scheduleFiles returns added schedules as source. It leaves out those that do not fit
// this revision, as after a rollback, since they must not keep it from loading.
func (d Description) scheduleFiles(added []Schedule) map[string][]byte {
	files := map[string][]byte{}
	for _, s := range added {
		if d.checkSchedule(s) == nil {
			_, shared := d.scopesOf(s)
			files["added schedule "+s.Name] = s.source(shared)
		}
	}
	return files
}

func (s Schedule) source(shared bool) []byte {
	scope := resource.HostScope
	if shared {
		scope = resource.ClusterScope
	}
	quoted := func(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }
	return fmt.Appendf(nil, "schedule %s {\n  cron = %s\n  time_zone = %s\n  refresh = [%s]\n  lifecycle { scope = %q }\n}\n",
		quoted(s.Name), quoted(s.Cron), quoted(s.TimeZone), strings.Join(s.Refresh, ", "), scope)
}
