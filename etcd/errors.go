package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tend/tend/etcd/internal/pki"
	"github.com/tend/tend/internal/wait"
)

// patience is how long the store may take to answer, and how long a single run
// puts up with its absence.
const patience = 5 * time.Second

var (
	// ErrConflict says that a condition of a commit did not hold.
	ErrConflict = errors.New("the store was changed by another meanwhile")
	// ErrDeposed refuses the write of a coordinator whose term is over.
	ErrDeposed = errors.New("this host is no longer the coordinator")
	// ErrDenied says that the role of this host's certificate does not allow something.
	ErrDenied = errors.New("the role of these credentials does not allow it")
)

// UnavailableError says that the store cannot serve now, and may later.
type UnavailableError struct {
	Reason string
	until  time.Time
	cause  error
}

func (e *UnavailableError) Error() string { return e.Reason }

func (e *UnavailableError) Unwrap() error { return e.cause }

// WaitUntil returns when a single run should give up. It makes a resource that
// returns the error wait.
func (e *UnavailableError) WaitUntil() time.Time { return e.until }

// IsUnavailable reports whether an error passes once the store is back.
func IsUnavailable(err error) bool {
	_, ok := errors.AsType[*UnavailableError](err)
	return ok
}

func (s *Store) patience() time.Duration {
	if s.Embedded() || s.config.Dial != nil {
		return 6 * patience // nothing is lost on the way, but it may have a log to replay
	}
	return patience
}

// withLeader repeats what a member that is cut off from its leader has refused.
// Requests take turns among the members, so one finds those that are not.
func (s *Store) withLeader(ctx context.Context, request func(context.Context) error) error {
	for left := 2 * len(s.endpoints()); ; left-- {
		if err := request(clientv3.WithRequireLeader(ctx)); left == 0 || !errors.Is(rpctypes.Error(err), rpctypes.ErrNoLeader) {
			return err
		}
	}
}

// attempt makes one request.
func (s *Store) attempt(ctx context.Context, request func(context.Context, *connection) error) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	err = s.withLeader(bounded, func(ctx context.Context) error { return request(ctx, c) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.explain(err, began)
}

// call repeats a request until the store has been out of reach for too long.
func (s *Store) call(ctx context.Context, request func(context.Context, *connection) error) error {
	for pauses := newBackoff(); ; {
		err := s.attempt(ctx, request)
		if lost, ok := errors.AsType[*UnavailableError](err); !ok || time.Now().After(lost.until) || wait.Sleep(ctx, pauses.NextBackOff()) != nil {
			return err
		}
	}
}

// explain words the outcome of a request, and notes whether the store is in reach.
func (s *Store) explain(err error, began time.Time) error {
	code, reason := classify(err)
	lost := isLost(code)
	s.mu.Lock()
	if !lost {
		s.lostSince = time.Time{}
	} else if s.lostSince.IsZero() {
		s.lostSince = began
	}
	until := s.lostSince.Add(s.patience())
	s.mu.Unlock()
	switch refused := s.refusal(err); {
	case err == nil:
		return nil
	case refused != nil:
		return refused
	case lost && s.local.failure() != nil:
		return s.local.failure()
	case lost:
		return &UnavailableError{Reason: fmt.Sprintf("%s is out of reach: %s", s, pki.Advise(reason)), until: until}
	case code == codes.PermissionDenied, code == codes.Unauthenticated:
		return fmt.Errorf("%s refused: %w", s, ErrDenied)
	case errors.Is(rpctypes.Error(err), rpctypes.ErrNoSpace):
		return fmt.Errorf("%s is full: a tend server frees what it can by itself; on your own etcd, compact, defragment and disarm the alarm", s)
	}
	return fmt.Errorf("%s: %w", s, rpctypes.Error(err))
}

// isLost reports whether a request got no answer, and so may or may not have been carried out.
func isLost(code codes.Code) bool { return code == codes.Unavailable || code == codes.DeadlineExceeded }

func classify(err error) (codes.Code, string) {
	if known, ok := errors.AsType[rpctypes.EtcdError](rpctypes.Error(err)); ok {
		if errors.Is(known, rpctypes.ErrTooManyRequests) {
			return codes.Unavailable, known.Error()
		}
		return known.Code(), known.Error()
	}
	found := status.Convert(err)
	if found.Code() == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded, "it does not answer"
	}
	// gRPC wraps the cause in layers of its own terms.
	reason := found.Message()
	if _, inner, ok := strings.Cut(reason, `desc = "`); ok {
		reason = strings.ReplaceAll(strings.TrimSuffix(inner, `"`), `\"`, `"`)
	}
	for _, layer := range []string{"transport: ", "Error while dialing: ", "authentication handshake failed: ", "tend: "} {
		reason = strings.TrimPrefix(reason, layer)
	}
	return found.Code(), reason
}

// newBackoff has jitter, so that a fleet does not return all at once. It waits a second at most.
func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 15 * time.Millisecond, Multiplier: 2, MaxInterval: 750 * time.Millisecond, RandomizationFactor: 1.0 / 3}
}
