package packages

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// retryPause is the least time between two refreshes from the same sources, so that
// a misspelt name or a dead mirror does not make every retry load all mirrors.
const retryPause = time.Minute

// catalog answers questions about the index, many with one process, and keeps it fresh.
type catalog struct {
	host  *host
	batch resource.Batch[*query]

	mu          sync.Mutex
	tried       time.Time // the last refresh
	fingerprint string    // of its sources
}

type query struct {
	ctx        context.Context
	goals      []goal
	maxAge     time.Duration
	mayRefresh bool

	offers     map[string]manager.Offer
	refreshErr error
	// outdated says that a refresh was due, and was not made.
	outdated bool
}

func (c *catalog) answer(queries []*query, _ bool) []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	errs := make([]error, len(queries))
	asking := slices.DeleteFunc(slices.Clone(queries), func(q *query) bool { return q.goals == nil })
	if len(asking) == 0 {
		return errs
	}
	ctx, cancel := whileAny(asking, func(q *query) context.Context { return q.ctx })
	defer cancel()
	err := c.lookUp(ctx, asking)
	for i, q := range queries {
		if q.goals != nil {
			errs[i] = err
		}
	}
	return errs
}

// lookUp refreshes the index if it is stale, and also if it lacks something, which may be new.
func (c *catalog) lookUp(ctx context.Context, queries []*query) error {
	fingerprint := c.host.layout.Fingerprint()
	refreshIf := func(due func(*query) bool) bool {
		if !slices.ContainsFunc(queries, func(q *query) bool { return q.mayRefresh && due(q) }) {
			return false
		}
		tried, err := c.refreshLocked(ctx, fingerprint)
		queries[0].refreshErr = cmp.Or(err, queries[0].refreshErr)
		return tried
	}
	stale := func(q *query) bool { return !c.host.layout.IsFresh(fingerprint, q.maxAge) }
	refreshIf(stale)
	err := c.fillOffers(ctx, queries)
	if err == nil && refreshIf((*query).lacksSomething) {
		err = c.fillOffers(ctx, queries)
	}
	for _, q := range queries {
		q.outdated = stale(q)
	}
	return err
}

func (q *query) lacksSomething() bool {
	return slices.ContainsFunc(q.goals, func(g goal) bool {
		offer := q.offers[g.name]
		return g.file == "" && offer.Providers == nil && !slices.ContainsFunc(offer.Versions, g.accepts)
	})
}

func (c *catalog) fillOffers(ctx context.Context, queries []*query) error {
	var names []string
	for _, q := range queries {
		for _, g := range q.goals {
			names = append(names, g.name)
		}
	}
	db, err := c.host.database.Get()
	if err != nil {
		return err
	}
	offers, err := c.host.manager.Offers(ctx, db, names)
	for _, q := range queries {
		q.offers = offers
	}
	return err
}

// refresh reports whether it has renewed the index.
func (c *catalog) refresh(ctx context.Context) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	tried, err := c.refreshLocked(ctx, c.host.layout.Fingerprint())
	return tried && err == nil
}

func (c *catalog) refreshLocked(ctx context.Context, fingerprint string) (tried bool, err error) {
	if os.Geteuid() != 0 || fingerprint == c.fingerprint && time.Since(c.tried) < retryPause {
		return false, nil
	}
	if err = c.host.manager.Refresh(ctx); err == nil {
		err = c.host.layout.MarkFresh(fingerprint)
	}
	c.tried, c.fingerprint = time.Now(), fingerprint
	return true, err
}

// whileAny returns a context for shared work, which ends once nobody waits for it.
func whileAny[T any](items []T, contextOf func(T) context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		for _, item := range items {
			if wait.For(ctx, contextOf(item).Done()) != nil {
				return
			}
		}
		cancel(context.Cause(contextOf(items[0])))
	}()
	return ctx, func() { cancel(nil) }
}
