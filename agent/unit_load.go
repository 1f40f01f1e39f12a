package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/deploy/content"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/lang"
)

// dataRevertDelay is for what changes of data remove. An update reverts at once.
const dataRevertDelay = 5 * time.Second

// deployed is the part of a [purpose] that makes a session a deployment's.
type deployed struct {
	name string
	part cluster.Part
	// root is where the program's files lie on this host.
	root string
	// engine, if set, is shared with other sessions.
	engine  *engine.Engine
	driving func(etcd.Reader) bool
	pacer   engine.Pacer
	running func(address string) *spec.Vertex
}

// stateName is also what joins the parts of a deployment across the fleet.
func (d deployed) stateName() string { return d.prefixed(ProgramOf("")) }
func (d deployed) title() string     { return d.prefixed("the deployment ") }

func (d deployed) prefixed(prefix string) string {
	if d.name == "" {
		return ""
	}
	return prefix + d.name
}

// ProgramOf returns the name of a deployment's program on a host. It is apart from the
// names that programs are given in practice.
func ProgramOf(deployment string) string { return "deployment/" + deployment }

// forDeployment returns the options of a session. Nothing of the agent's own
// environment or flags reaches the program.
func (o Options) forDeployment(name string, emit func(event.Event)) Options {
	o.Name, o.Emit, o.Started, o.Prune, o.RevertDelay = name, emit, nil, true, dataRevertDelay
	o.Environ, o.VarFiles, o.Vars, o.Targets = nil, nil, nil, nil
	return o
}

// open starts the unit's runner, with no program yet.
func (u *unit) open(ctx context.Context) error {
	c := u.crew
	o := c.forDeployment(ProgramOf(u.label()), u.emit)
	if o.Path = string(u.files); c.engine == nil {
		o = o.withFreshKinds()
	}
	p := purpose{command: "agent", watch: true, deployed: deployed{name: u.name, part: c.part, root: stage.Root(u.files.tree()), engine: c.engine, driving: c.driving, pacer: u}}
	r := &runner{session: newSession(o, p), edited: newDebouncer(), hostChanged: newDebouncer(), errands: make(chan func(context.Context))}
	r.loader = &loader{Options: o, host: sync.OnceValue(o.gatherFacts)}
	err := r.open(ctx, "", p)
	if err == nil {
		err = os.MkdirAll(string(u.files), 0o700)
	}
	if err == nil {
		err = u.recall(r.state.journal)
	}
	if err != nil {
		return errors.Join(err, r.close())
	}
	r.outputs.changed, r.recovered = u.noteOutputs, u.noteRecovery
	ctx, cancel := context.WithCancel(ctx)
	r.background.Go(func() {
		if err := r.loop(ctx, nil); err != nil {
			c.fail(err)
		}
	})
	u.runner = r
	u.program.Store(r.program)
	u.stop = func() error {
		cancel()
		r.background.Wait()
		r.latest.unwatch()
		r.running.unwatch()
		return r.close()
	}
	return nil
}

// load has the runner swap a release in, and then call commit before any job starts. On an
// error, all stays as it was.
func (u *unit) load(ctx context.Context, next *taken, commit func()) error {
	outcome := make(chan error, 1)
	select {
	case u.runner.errands <- func(ctx context.Context) { outcome <- u.swap(ctx, next, commit) }:
		return <-outcome
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (u *unit) swap(ctx context.Context, next *taken, commit func()) error {
	r := u.runner
	// The files change in place, and no watch may act on that under the old revision.
	defer r.program.Pause()()
	err := r.prepare(r.loader, u.files, u.present(), next)
	if err == nil {
		err = u.evaluate(ctx, next)
	}
	r.changeover = nil
	if err == nil {
		u.loaded, u.untidy = true, false
		commit()
		return nil
	}
	if r.latest != r.running {
		r.latest.unwatch()
		r.latest = r.running
	}
	if u.loaded {
		if stuck := r.prepare(r.loader, u.files, nil, u.taken); stuck != nil {
			u.untidy = true
			r.warn("the files of the running revision could not be put back: " + stuck.Error())
		}
	}
	return err
}

// present returns the files that are known to be in place, and so need not be read.
func (u *unit) present() content.Manifest {
	if !u.loaded || u.untidy {
		return nil
	}
	return u.taken.stored.Staged.Manifest
}

func (u *unit) evaluate(ctx context.Context, next *taken) error {
	r := u.runner
	if !r.followsHost {
		r.loader.host = sync.OnceValue(r.gatherFacts)
	}
	r.loader.hidesFacts = false
	evaluated, err := r.load(ctx)
	if err != nil && u.crew.part == cluster.ClusterPart {
		// The rest of the program may need labels that only its hosts have.
		r.loader.hidesFacts = true
		evaluated, err = r.load(ctx)
	}
	if err != nil {
		return err
	}
	r.changeover = new(next.Changeover)
	return r.adopt(ctx, evaluated)
}

// prepare puts a release's files and holds in place, and points the loader at it.
func (s *session) prepare(l *loader, files deployedFiles, present content.Manifest, t *taken) (err error) {
	staged := t.stored.Staged
	if err := files.chunks().Advance(present, staged.Manifest, files.tree()); err != nil {
		return err
	}
	holds := make([]engine.Hold, len(t.Held))
	for i, address := range t.Held {
		holds[i] = engine.Hold{Address: address, Reason: fmt.Sprintf("revision %d skips it", t.Revision)}
	}
	s.program.SetHolds("deployment", holds)
	if t.Changeover.Uninstall {
		l.Path, l.staged = "", lang.Options{}
		return nil
	}
	l.Path, l.staged, err = staged.Open(files.tree(), s.member.SecretKey(), l.Kinds, t.Schedules)
	return err
}

// deployedFiles is the directory of one copy of a deployment.
type deployedFiles string

func (f deployedFiles) tree() string { return filepath.Join(string(f), "files") }
func (f deployedFiles) chunks() content.Cache {
	return content.Cache(filepath.Join(string(f), "chunks"))
}

func (f deployedFiles) fetch(ctx context.Context, store *etcd.Store, revision deploy.Revision, present content.Manifest) error {
	return f.chunks().Fetch(ctx, content.Repository{Store: store, Deployment: revision.Deployment}, revision.Staged.Manifest.Since(present))
}

// shorten makes the paths in a text relative to the program, as its author knows them.
func (f deployedFiles) shorten(text string) string {
	return strings.ReplaceAll(text, stage.Root(f.tree())+"/", "")
}
