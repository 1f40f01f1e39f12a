package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tend/tend/resources/internal/admin"
)

// Job is something that a unit can be told to do.
type Job string

// The jobs. A unit that cannot reload restarts.
const (
	Start   Job = "start"
	Stop    Job = "stop"
	Restart Job = "restart"
	Reload  Job = "reload"
)

// ErrJobFailed is wrapped by the error of a job that systemd took on, and that did not succeed.
var ErrJobFailed = errors.New("failed")

// Do runs a job to its end.
func (m *Manager) Do(ctx context.Context, job Job, name string) error {
	c, err := m.connect(ctx)
	if err != nil {
		return err
	}
	queue := map[Job]func(context.Context, string, string, chan<- string) (int, error){
		Start: c.StartUnitContext, Stop: c.StopUnitContext, Restart: c.RestartUnitContext, Reload: c.ReloadOrRestartUnitContext,
	}[job]
	results := make(chan string, 1)
	if _, err := queue(ctx, name, "replace", results); err != nil {
		return fmt.Errorf("cannot %s %s: %w", job, name, err)
	}
	select {
	case result := <-results:
		if result == "done" || result == "skipped" {
			return nil
		}
		return fmt.Errorf("the %s of %s %w%s", job, name, ErrJobFailed, map[string]string{
			"canceled": ": another job replaced it", "timeout": ": it timed out", "dependency": ": a unit that it requires has failed",
		}[result])
	case <-c.bus.Context().Done():
		return fmt.Errorf("systemd hung up during the %s of %s", job, name)
	case <-ctx.Done():
		return fmt.Errorf("the %s of %s goes on: %w", job, name, context.Cause(ctx))
	}
}

// IsOwn reports whether this process belongs to the unit.
func (m *Manager) IsOwn(ctx context.Context, name string) bool {
	c, err := m.connect(ctx)
	if err != nil {
		return false
	}
	path, err := c.GetUnitByPID(ctx, uint32(os.Getpid()))
	return err == nil && path == unitPath(name)
}

// Queue asks for a job, and does not wait for it.
func (m *Manager) Queue(ctx context.Context, job Job, name string) error {
	c, err := m.connect(ctx)
	if err != nil {
		return err
	}
	method := map[Job]string{Start: "StartUnit", Stop: "StopUnit", Restart: "RestartUnit", Reload: "ReloadOrRestartUnit"}[job]
	return c.call(ctx, method, name, "replace").Err
}

// ResetFailed resets the count of a unit's starts, so that systemd's limit on them
// does not refuse the next.
func (m *Manager) ResetFailed(ctx context.Context, name string) {
	if c, err := m.connect(ctx); err == nil {
		_ = c.ResetFailedUnitContext(ctx, name) // one that is not loaded has no count
	}
}

// Log returns the last lines that the journal has of a unit, if any.
func (m *Manager) Log(ctx context.Context, name string) string {
	argv := []string{"journalctl", "--quiet", "--no-pager", "--lines=15", "--output=cat"}
	if uid := "_UID=" + strconv.Itoa(m.uid); m.uid == System {
		argv = append(argv, "--unit="+name)
	} else {
		argv = append(argv, "_SYSTEMD_USER_UNIT="+name, uid, "+", "USER_UNIT="+name, uid)
	}
	_, _ = admin.Output(ctx, "journalctl", "--sync") // only root may
	text, _ := admin.Output(ctx, argv...)
	return text
}
