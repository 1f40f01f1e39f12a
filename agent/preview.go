package agent

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang"
)

// preview plans a revision beside the one that runs, in an engine and files of its own.
func (c *crew) preview(ctx context.Context, q deploy.Question) (plan deploy.Plan) {
	host := regexp.MustCompile(`\b` + regexp.QuoteMeta(c.member.Name()) + `\b`)
	err := c.withCopy(ctx, previewsDir, q.Revision, func(files deployedFiles) error {
		err := c.rehearse(ctx, q, files, func(e event.Event) {
			if e.Type != event.Loaded {
				plan.Events = append(plan.Events, portable(e, files, host))
			}
		})
		if err != nil && !errors.Is(err, ErrFailed) {
			return errors.New(files.shorten(err.Error()))
		}
		return nil
	})
	if err != nil {
		return deploy.Plan{Error: secret.Process.Scrub(err.Error())}
	}
	// The last is the summary.
	slices.SortStableFunc(plan.Events[:len(plan.Events)-1], func(a, b event.Event) int { return strings.Compare(a.Address, b.Address) })
	return plan
}

func (c *crew) rehearse(ctx context.Context, q deploy.Question, files deployedFiles, emit func(event.Event)) error {
	name, running := q.Revision.Deployment, map[string]*spec.Vertex{}
	var had *taken
	var replaced *engine.Program
	if u := c.unit(name); u != nil {
		if program := u.program.Load(); program != nil {
			had, replaced = &taken{Final: true}, program
			for _, v := range program.Vertices() {
				running[v.Address] = v
			}
		}
	}
	next := succession(had, deploy.Order{Release: q.Release}, q.Revision)
	o := c.forDeployment(ProgramOf(name), emit).withFreshKinds()
	p := purpose{dryRun: true, deployed: deployed{name: name, part: cluster.HostPart, running: func(address string) *spec.Vertex { return running[address] }}}
	_, err := once(ctx, o, "", p, func(s *session) error {
		l, err := newLoader(o)
		if err == nil {
			err = s.prepare(l, files, nil, next)
		}
		if err != nil {
			return err
		}
		evaluated, err := l.load(ctx, lang.Options{})
		if err != nil {
			return err
		}
		if err := c.checkConflicts(ctx, *l, replaced); err != nil {
			return err
		}
		s.changeover = &next.Changeover
		return s.install(evaluated)
	})
	return err
}

// checkConflicts holds a program against the host's other deployments. It loads it with
// their kinds, since resources that are alike must also have the same helpers.
func (c *crew) checkConflicts(ctx context.Context, l loader, replaced *engine.Program) error {
	l.Kinds = c.Kinds
	evaluated, err := l.load(ctx, lang.Options{})
	if err != nil {
		return err
	}
	if conflicts := c.engine.Conflicts(evaluated.Graph().Vertices, replaced); conflicts != nil {
		return evaluated.Annotate(conflicts)
	}
	return nil
}

// portable leaves out what would tell two like hosts apart.
func portable(e event.Event, files deployedFiles, host *regexp.Regexp) event.Event {
	plain := strings.NewReplacer(stage.Root(files.tree()), "${path.root}").Replace
	e = event.Event{
		Type: e.Type, Address: e.Address, Cause: e.Cause, Source: e.Source, Unknown: e.Unknown, Message: plain(e.Message),
		Changes: e.Changes, Notes: e.Notes, Diagnostics: e.Diagnostics, Summary: e.Summary,
		Manages: e.Manages, Paths: e.Paths,
	}
	for i, thing := range e.Manages {
		e.Manages[i].Name = host.ReplaceAllLiteralString(plain(thing.Name), "${host.name}")
	}
	for i, path := range e.Paths {
		e.Paths[i] = host.ReplaceAllLiteralString(plain(path), "${host.name}")
	}
	for i, c := range e.Changes {
		c = c.Excerpt()
		c.Before, c.After = plain(c.Before), plain(c.After)
		e.Changes[i] = c
	}
	for i, d := range e.Diagnostics {
		e.Diagnostics[i].Place.File, e.Diagnostics[i].Detail = files.shorten(d.Place.File), plain(d.Detail)
	}
	return e
}
