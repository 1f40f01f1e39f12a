package packages

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

const (
	present = "present"
	latest  = "latest"
	absent  = "absent"
	purged  = "purged"

	// latestInterval is how often an agent asks whether a newer version is out.
	latestInterval = time.Hour
)

type packageSet struct {
	Name       string        `tend:"name" doc:"The package. It may be virtual, or have an architecture, as in \"libc6:i386\"."`
	Names      []string      `tend:"names" doc:"Several packages, in place of name."`
	State      string        `tend:"state" default:"present" oneof:"present,latest,absent,purged" doc:"latest also upgrades. absent leaves configuration files, and purged removes them too."`
	Version    string        `tend:"version" doc:"The version to have, even if that is a downgrade. A * stands for any text, as in \"1.22.*\"."`
	Source     string        `tend:"source,path,read" doc:"A .deb or .rpm file on this host, whose version is the one to have. Its dependencies come from the index."`
	Hold       *bool         `tend:"hold" doc:"Whether it is on hold, so that no upgrade touches it."`
	Recommends *bool         `tend:"recommends" doc:"Whether what it recommends is installed with it. The default is the package manager's."`
	MaxAge     time.Duration `tend:"index_max_age" default:"24h" doc:"An older index is refreshed before it is used."`

	shared *detector
}

type outputs struct {
	Version  *string           `tend:"installed_version" doc:"The version of name. Null if it is not installed, and with names."`
	Versions map[string]string `tend:"versions" doc:"The version of each that is installed, by the name as it was written."`
}

func (r *packageSet) names() []string {
	if r.Name != "" {
		return []string{r.Name}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.Names)))
}

// Dropped implements [resource.Lister].
func (r *packageSet) Dropped(later resource.Resource) resource.Resource {
	dropped, kept := *r, later.(*packageSet).names()
	dropped.Names = slices.DeleteFunc(slices.Clone(r.Names), func(name string) bool {
		_, stays := slices.BinarySearch(kept, name)
		return stays
	})
	if len(dropped.Names) == 0 {
		return nil
	}
	return &dropped
}

func (r *packageSet) removes() bool { return r.State == absent || r.State == purged }

func (r *packageSet) Validate() error {
	var found resource.Problems
	found.If(r.Name == "" && r.Names == nil, "name", "one of name and names must be set")
	found.If(r.Name != "" && r.Names != nil, "names", "only one of name and names may be set")
	const invalid = "%q is not a package name: that is made of letters, digits and +-._, with an optional :architecture"
	found.If(r.Name != "" && !isName(r.Name), "name", invalid, r.Name)
	for _, name := range r.Names {
		found.If(!isName(name), "names", invalid, name)
	}
	found.If(r.Version == latest, "version", `for the newest version, write state = "latest"`)
	found.If(r.Version != "" && r.Version != latest && !isVersion(r.Version), "version", "%q is not a version, such as \"1:2.4-1\" or \"2.*\"", r.Version)
	found.If(r.Version != "" && r.State != present, "version", "it cannot be set when state is %q", r.State)
	found.If(r.Source != "" && r.State != present, "source", "it cannot be set when state is %q", r.State)
	found.If(r.Source != "" && r.Names != nil, "source", "a file holds one package, so it goes with name")
	found.If(r.Source != "" && r.Version != "", "version", "the source decides the version")
	found.If(r.Source != "" && path.Ext(r.Source) != ".deb" && path.Ext(r.Source) != ".rpm", "source", "the file's name must end in .deb or .rpm")
	found.If(r.Hold != nil && *r.Hold && r.State != present, "hold", "it cannot be true when state is %q", r.State)
	return found.Err()
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// isName also refuses a final "-", which to apt means "remove".
func isName(text string) bool {
	name, architecture, qualified := strings.Cut(text, ":")
	return name != "" && madeOf(name[:1], alphanumeric) && madeOf(name, alphanumeric+"+-._") &&
		(!qualified || madeOf(architecture, alphanumeric+"-_")) && !strings.HasSuffix(text, "-")
}

func isVersion(text string) bool {
	return madeOf(text[:1], "0123456789*") && madeOf(text, alphanumeric+"+-.:~_^*")
}

func madeOf(text, characters string) bool { return text != "" && strings.Trim(text, characters) == "" }

func (r *packageSet) Watch(w resource.Watch) {
	h, err := r.shared.host()
	if err != nil {
		return // the check says why
	}
	for _, file := range h.layout.Database {
		w.Target(file)
	}
	if r.Source != "" {
		w.Target(r.Source)
	}
	if r.State != latest {
		return
	}
	for _, source := range h.layout.Sources {
		w.Target(source)
		w.Children(source)
	}
	w.Go(func(ctx context.Context, changed func()) error {
		for wait.Sleep(ctx, min(latestInterval, max(r.MaxAge, retryPause))) == nil {
			changed()
		}
		return nil
	})
}

func (r *packageSet) CheckApply(ctx context.Context, run resource.Run) error {
	c, err := r.begin(ctx, run)
	if err != nil {
		return err
	}
	goals, err := c.goals()
	if err != nil {
		return err
	}
	return c.converge(goals)
}

func (c *convergence) goals() ([]goal, error) {
	r, run := c.packageSet, c.run
	var goals []goal
	for _, name := range r.names() {
		goals = append(goals, goal{written: name, name: name, state: r.State, version: r.Version, hold: r.Hold})
	}
	if r.Source == "" {
		return goals, nil
	}
	if err := run.Neighbours().Await(resource.Path(r.Source)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(r.Source); err != nil {
		return nil, resource.Blame("source", err)
	}
	run.Worker().Slow()
	name, version, err := c.host.manager.Inspect(c.ctx, r.Source)
	if err != nil {
		return nil, admin.Explain(run, fmt.Errorf("%s cannot be read as a package: %w", r.Source, err))
	}
	if bare, _, _ := strings.Cut(name, ":"); r.Name != bare && r.Name != name {
		return nil, resource.Invalid("source", "%s holds the package %s, not %s", r.Source, name, r.Name)
	}
	goals[0].name, goals[0].version, goals[0].file = name, version, r.Source
	return goals, nil
}

func (r *packageSet) options(g goal) (o manager.Options) {
	o.Purge = g.state == purged
	if r.Recommends != nil {
		o.Recommends = strconv.FormatBool(*r.Recommends)
	}
	return o
}
