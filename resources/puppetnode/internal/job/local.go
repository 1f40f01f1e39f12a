package job

import (
	"context"
	"os/exec"
	"sync"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/node"
)

// Local runs Puppet in this process, with no store.
type Local struct {
	// Name is this host's, and Program is Puppet.
	Name, Program string

	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	result node.Result
}

// Absent implements [Nodes].
func (l *Local) Absent(_ context.Context, _ etcd.Reader, hosts []string) (map[string]State, error) {
	away := map[string]State{}
	for _, host := range hosts {
		if host != l.Name {
			away[host] = absent(Error, "there is no host %q: with no cluster there is only this one, %q", host, l.Name)
		} else if _, err := exec.LookPath(l.Program); err != nil {
			away[host] = absent(Error, "Puppet is not installed: there is no %s on the PATH", l.Program)
		}
	}
	return away, nil
}

// attempts has none, since a run dies with its process.
func (l *Local) attempts(context.Context, string) (map[string]int, error) {
	return map[string]int{}, nil
}

func (l *Local) results(context.Context, *etcd.Waiter, string, []string) (map[string]node.Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return map[string]node.Result{l.Name: l.result}, nil
}

func (l *Local) ask(ctx context.Context, w *etcd.Waiter, _ string, requests map[string]node.Request) error {
	request := requests[l.Name]
	report := func(result node.Result) {
		l.mu.Lock()
		defer l.mu.Unlock()
		result.Attempt = request.Attempt
		l.result = result
		w.Wake()
	}
	l.Close()
	ctx, l.stop = context.WithCancel(ctx)
	l.running.Go(func() {
		report(node.Result{Outcome: request.Run(ctx, l.Program, func(percent int) { report(node.Result{Percent: &percent}) })})
	})
	return nil
}

func (l *Local) withdraw(context.Context, string, []string) error {
	l.Close()
	return nil
}

// Close stops the run, and waits for its end.
func (l *Local) Close() {
	if l.stop != nil {
		l.stop()
	}
	l.running.Wait()
}
