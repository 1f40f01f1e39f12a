package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/broadcast"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/internal/secret"
)

// Coordinate returns the duty of driving updates, and of running the resources with
// cluster scope of all deployments, for a process that is no agent.
func Coordinate(o Options) func(context.Context, *etcd.Host) {
	return func(ctx context.Context, host *etcd.Host) {
		_ = os.MkdirAll(o.scratch(""), 0o700) // a command is listed only if it can be
		commands, err := o.openRegister(ctx, o.scratch("server-"+registerName))
		if err != nil && ctx.Err() == nil {
			o.warn(err.Error())
		}
		defer commands.Close()
		o.member = &member{Host: host}
		defer o.member.duties.Wait()
		o.member.duties.Go(func() { o.member.takeOrders(ctx, o) }) // the fleet's holds cover its resources too
		o.coordinate(ctx, func(err error) { o.warn(err.Error()) })
	}
}

// workshop implements [deploy.Workshop].
type workshop struct {
	*crew
	isDriving atomic.Bool
	office    broadcast.Notifier
	// eligible is set once the store has said whether this role can be elected.
	eligible atomic.Pointer[bool]
}

func (o Options) coordinate(ctx context.Context, fail func(error)) {
	w := &workshop{crew: newCrew(o, cluster.ClusterPart, fail)}
	w.driving = func(reader etcd.Reader) bool {
		reader.Subscribe(w.office.Listen)
		return w.isDriving.Load()
	}
	_ = os.RemoveAll(o.scratch(hooksDir)) // a crash may have left some
	var driver sync.WaitGroup
	defer driver.Wait()
	driver.Go(func() { deploy.Coordinate(ctx, o.member.Host, w) })
	if o.member.Embedded() { // a lone host is its own coordinator
		return
	}
	w.read = w.readInbox
	w.run(ctx)
}

// readInbox returns an empty one to a process that cannot be elected.
func (w *workshop) readInbox(ctx context.Context, reader etcd.Reader) (deploy.Inbox, error) {
	inbox, err := deploy.ReadClusterInbox(ctx, w.member.Store, reader)
	if err != nil {
		return inbox, err
	}
	eligible := w.eligible.Load()
	if eligible != nil && !*eligible {
		return deploy.Inbox{}, nil
	}
	if wanted, _ := inbox.Wanted(); eligible != nil || wanted == nil {
		return inbox, nil
	}
	may, err := deploy.MayCoordinate(ctx, w.member.Host)
	if err != nil {
		return inbox, err
	}
	w.eligible.Store(&may)
	return w.readInbox(ctx, reader)
}

// SetDriving implements [deploy.Workshop].
func (w *workshop) SetDriving(driving bool) {
	w.isDriving.Store(driving)
	w.office.Notify()
}

// ClusterReport implements [deploy.Workshop].
func (w *workshop) ClusterReport(reader etcd.Reader, deployment string) deploy.Report {
	reader.Subscribe(w.moved.Listen)
	if u := w.unit(deployment); u != nil {
		if report := u.report.Load(); report != nil {
			return *report
		}
	}
	return deploy.Report{}
}

const hooksDir, previewsDir = "hooks", "previews"

func (o Options) scratch(kind string) string {
	dir, _ := filepath.Abs(filepath.Join(o.StateDir, agentDir, kind)) // what is wrong with it shows when it is used
	return dir
}

// withCopy calls use with a directory that has the chunks of a revision, and then removes it.
func (o Options) withCopy(ctx context.Context, kind string, revision deploy.Revision, use func(deployedFiles) error) error {
	if err := os.MkdirAll(o.scratch(kind), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(o.scratch(kind), "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // or else the next start does
	if err := deployedFiles(dir).fetch(ctx, o.member.Store, revision, nil); err != nil {
		return err
	}
	return use(deployedFiles(dir))
}

// RunHook implements [deploy.Workshop].
func (w *workshop) RunHook(ctx context.Context, revision deploy.Revision, workflow string, phase deploy.Phase, env map[string]string) error {
	return w.withCopy(ctx, hooksDir, revision, func(files deployedFiles) error {
		commands, err := revision.Staged.Commands(workflow, files.tree(), w.member.SecretKey())
		command := commands.Before
		if phase == deploy.AfterPhase {
			command = commands.After
		}
		if err != nil || command.IsZero() {
			return err
		}
		if err := files.chunks().Materialize(revision.Staged.Manifest, files.tree()); err != nil {
			return err
		}
		result, err := proc.Run(ctx, proc.Command{Argv: command.Args(), Dir: stage.Root(files.tree()), Env: env})
		w.recallSecrets()
		switch {
		case err == nil && result.ExitCode == 0:
			return nil
		case commands.Sensitive:
			return fmt.Errorf("exit status %d (the rest is hidden, since the command is sensitive)", result.ExitCode)
		case err != nil:
			return err
		}
		return fmt.Errorf("exit status %d%s", result.ExitCode, lastLine(result.Stderr))
	})
}

func lastLine(output []byte) string {
	text := secret.Process.ScrubOutput(string(output))
	text = strings.TrimSpace(text[max(0, len(text)-maxDetail):])
	if text == "" {
		return ""
	}
	return ": " + strings.ToValidUTF8(text[strings.LastIndexByte(text, '\n')+1:], "")
}
