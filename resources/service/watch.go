package service

import (
	"context"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/service/internal/systemd"
)

func (s *service) Watch(w resource.Watch) {
	w.Tree(s.unitDirs()[0]) // the links that enable it may be anywhere there
	for _, file := range s.files() {
		w.Target(file)
		w.Children(file + ".d")
	}
	w.Keep(&watchState{watch: w})
}

// watchState is what an agent keeps between checks.
type watchState struct {
	watch resource.Watch
	// manager and unit are what it listens to. They are known only after a look,
	// since the user may be new and the name an alias.
	manager *systemd.Manager
	unit    string
	// lastRunning is the resource as of the last check that found or left it running as asked.
	lastRunning   *service
	seesRunlevels bool
}

func (w *watchState) watchRunlevels() {
	if w.seesRunlevels {
		return
	}
	w.seesRunlevels = true
	for _, level := range "S2345" {
		w.watch.Children("/etc/rc" + string(level) + ".d")
	}
}

// Restart starts a unit again that has crashed and should be running. An edit that
// has yet to be checked may have put another in its place.
func (s *service) Restart(ctx context.Context, run resource.Run) error {
	kept, _ := resource.Kept[watchState](run)
	if kept.lastRunning == nil || s.State != running || kept.lastRunning.claim() != s.claim() {
		return nil
	}
	c, err := s.newCheck(ctx, run)
	if err == nil {
		err = c.awaitJobs()
	}
	if err != nil || c.unit.Running() || c.unit.State() == "inactive" {
		return err // a clean stop may be the doing of what blocks it, such as a migration
	}
	return c.job(systemd.Start, resource.Diff{Field: "state", Before: stopped, After: running})
}
