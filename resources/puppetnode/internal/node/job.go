package node

import (
	"context"
	"errors"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/puppetrun"
)

const (
	// progressPause spares the store most percentages. It never delays a verdict.
	progressPause = 500 * time.Millisecond
	// partingTime bounds the last word of an agent that is stopping.
	partingTime = 2 * time.Second
)

var errAgentStopped = errors.New("the host's agent was stopped")

// job is a run under way.
type job struct {
	host   *etcd.Host
	key    string
	result Result
	stop   context.CancelCauseFunc
	ended  chan struct{}
}

func (s *server) start(agent context.Context, key string, request Request, claimed Result) *job {
	ctx, stop := context.WithCancelCause(context.WithoutCancel(agent))
	j := &job{host: s.host, key: key, result: claimed, stop: stop, ended: make(chan struct{})}
	go func() {
		defer s.waiter.Wake()
		defer close(j.ended)
		defer stop(nil)
		defer context.AfterFunc(agent, func() { stop(errAgentStopped) })()
		j.result.Verdict = j.run(ctx, request, s.program)
		j.deliver(ctx)
	}()
	return j
}

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

func (j *job) run(ctx context.Context, request Request, program string) *puppetrun.Verdict {
	request, err := request.open(j.host.SecretKey())
	if err != nil {
		return failure("the request cannot be read: %v", err)
	}
	latest, ended := make(chan int, 1), make(chan *puppetrun.Verdict, 1)
	go func() {
		ended <- request.Run(ctx, program, func(percent int) {
			select {
			case <-latest:
			default:
			}
			latest <- percent
		})
	}()
	progress := latest
	for rested := (<-chan time.Time)(nil); ; {
		select {
		case verdict := <-ended:
			return verdict
		case percent := <-progress:
			j.result.Percent = &percent
			_ = j.write(ctx) // the next one makes up for it
			progress, rested = nil, time.After(progressPause)
		case <-rested:
			progress = latest
		}
	}
}

// deliver outlasts an outage of the store, since a lost verdict means another run.
func (j *job) deliver(ctx context.Context) {
	backoff := etcd.NewWaiter()
	defer backoff.Close()
	for ctx.Err() == nil {
		err := j.write(ctx)
		if err == nil {
			return
		}
		backoff.Wait(ctx, time.Time{}, err)
	}
	if errors.Is(context.Cause(ctx), errAgentStopped) {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
		defer cancel()
		_ = j.write(parting) // or else the next agent says that the run was lost
	}
}

func (j *job) write(ctx context.Context) error {
	_, err := j.host.Commit(ctx, nil, etcd.Put(j.key, j.result))
	return err
}
