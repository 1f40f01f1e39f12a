package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/tend/tend/etcd"
)

const joiningHosts = 200

// joins starts agents all at once. Whatever one writes to standard error, even a
// warning that it must try again, counts as an error.
func (b *bench) joins() {
	size := b.scaled(joiningHosts)
	store, token := b.startServer()
	hosts, complaints := newHosts(b.tempDir("joins-"), size), make([]bytes.Buffer, size)
	var elapsed time.Duration
	err := b.try(func() {
		started := time.Now()
		for n, h := range hosts {
			b.start(func(ctx context.Context) *exec.Cmd {
				command := exec.CommandContext(ctx, b.tend, h.command("agent", "--join", token)...)
				command.Stderr = &complaints[n]
				return command
			})
		}
		check(b.await(100*time.Millisecond, 3*reactionTimeout, func() error {
			return b.countHosts(store, size, "ready", func(m etcd.Member) bool { return m.Live && m.Ready })
		}))
		elapsed = time.Since(started)
	})
	complaints = slices.DeleteFunc(complaints, func(said bytes.Buffer) bool { return said.Len() == 0 })
	if len(complaints) > 0 {
		b.printf("\nOne of the hosts said: %s", &complaints[0])
	}
	check(err)
	title := fmt.Sprintf("%d hosts join at once", size)
	b.table(title, "Until all are ready", "For each", "Hosts with an error")
	b.row(duration(elapsed), duration(elapsed/time.Duration(size)), len(complaints))
	b.target(title, fmt.Sprintf("%d with an error, in %s", len(complaints), duration(elapsed)), "no error", len(complaints) == 0)
}
