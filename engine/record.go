package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tend/tend/internal/schema"
)

// record is what the journal keeps of a vertex so that it can be reverted, in
// the right order, after it has left the program.
type record struct {
	Address string `json:"address"`
	// Kind is empty for a join.
	Kind      string          `json:"kind,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Sensitive []string        `json:"sensitive,omitempty"`
	Dir       string          `json:"dir,omitempty"`
	After     []Edge          `json:"after,omitempty"`
	Before    []Edge          `json:"before,omitempty"`
	Gate      string          `json:"gate,omitempty"`
	OnRemove  string          `json:"on_remove,omitempty"`
	Noop      bool            `json:"noop,omitempty"`
	NoBackup  bool            `json:"no_backup,omitempty"`
	Timeout   time.Duration   `json:"timeout,omitempty"`
	// Parts are those claimed of its first thing, which its bulk arguments no longer tell.
	Parts []string `json:"parts,omitempty"`
	// Real is where its path led, if that is elsewhere.
	Real  string `json:"real,omitempty"`
	Hooks *hooks `json:"hooks,omitempty"`
	// Verifies is the module of a gate that has one.
	Verifies string `json:"verifies,omitempty"`
	// Placement is set for cluster scope.
	Placement *Placement `json:"placement,omitempty"`
	// Dropped says that it has only what has left a list. See [Lister].
	Dropped bool `json:"dropped,omitempty"`
	// Lost says that data and not an edit removed it, so no agent prunes it.
	Lost bool `json:"lost,omitempty"`
	// Left says that it has been reported as unmanaged.
	Left bool `json:"left,omitempty"`
}

// hooks is the part of a lifecycle that goes with a change, and so with a revert.
type hooks struct {
	Semaphores   []Semaphore   `json:"semaphores,omitempty"`
	BeforeChange Command       `json:"before_change,omitzero"`
	ReadyWhen    Command       `json:"ready_when,omitzero"`
	ReadyTimeout time.Duration `json:"ready_timeout,omitempty"`
	AfterReady   Command       `json:"after_ready,omitzero"`
	Verify       Command       `json:"verify,omitzero"`
}

func hooksOf(l *Lifecycle) *hooks {
	if l.Semaphores == nil && l.BeforeChange.IsZero() && !l.awaitsReady() {
		return nil
	}
	return &hooks{Semaphores: l.Semaphores, BeforeChange: l.BeforeChange, ReadyWhen: l.ReadyWhen, ReadyTimeout: l.ReadyTimeout, AfterReady: l.AfterReady}
}

func (r record) lifecycle() *Lifecycle {
	l := &Lifecycle{RetryDelay: time.Second, Timeout: r.Timeout, Backup: !r.NoBackup, AutoEdges: true}
	if h := r.Hooks; h != nil {
		l.Semaphores, l.BeforeChange, l.Verify = h.Semaphores, h.BeforeChange, h.Verify
		l.ReadyWhen, l.ReadyTimeout, l.AfterReady = h.ReadyWhen, h.ReadyTimeout, h.AfterReady
	}
	if r.Placement != nil {
		l.Scope, l.RunOn = ClusterScope, *r.Placement
	}
	return l
}

func newRecord(v *Vertex) (record, error) {
	r := record{Address: v.Address, After: v.After, Before: v.Before}
	if v.isGate() {
		r.Dir, r.Sensitive, r.Timeout, r.Verifies = v.Dir, v.Sensitive, v.Lifecycle.Timeout, v.Verifies.Module
		r.Hooks = &hooks{Verify: v.Lifecycle.Verify}
	}
	if v.IsJoin() || v.isData() {
		return r, nil // only its edges matter
	}
	r.Kind, r.Sensitive, r.Gate = v.Kind.ID(), v.Sensitive, v.Gate
	r.OnRemove, r.Noop = v.Lifecycle.OnRemove, v.Lifecycle.Noop
	if v.isShared() {
		r.Placement = &v.Lifecycle.RunOn
	}
	if _, ok := v.Resource.(Reverter); !ok {
		return r, nil
	}
	r.Dir, r.NoBackup, r.Timeout = v.Dir, !v.Lifecycle.Backup, v.Lifecycle.Timeout
	r.Hooks = hooksOf(v.Lifecycle)
	var err error
	r.Arguments, err = schema.Marshal(v.concealed())
	return r, err
}

func (v *Vertex) concealed() Resource {
	concealer, conceals := v.Resource.(Concealer)
	if conceals {
		return concealer.Concealed(v.Sensitive)
	}
	return v.Resource
}

// supplement takes from a vertex how it is to be removed, and the arguments that
// the record lacks. It replaces none: the vertex may have been evaluated with other
// variables than were applied, and would then revert something else.
func (r *record) supplement(v *Vertex) error {
	current, err := newRecord(v)
	if err != nil || current.Kind != r.Kind {
		return err
	}
	r.OnRemove, r.Noop = cmp.Or(current.OnRemove, r.OnRemove), r.Noop || current.Noop
	r.Hooks = cmp.Or(r.Hooks, current.Hooks)
	if isGone(r.Dir) {
		r.Dir = current.Dir // the program has moved
	}
	var arguments map[string]json.RawMessage
	if json.Unmarshal(current.Arguments, &arguments) == nil && json.Unmarshal(r.Arguments, &arguments) == nil {
		r.Arguments, _ = json.Marshal(arguments) // it was just parsed
		r.Sensitive = append(r.Sensitive, current.Sensitive...)
	}
	return nil
}

// vertex rebuilds enough of a vertex to revert it.
func (r record) vertex(kinds map[string]*Kind) *Vertex {
	v := &Vertex{Address: r.Address, After: r.After, Before: r.Before, Dir: r.Dir, Sensitive: r.Sensitive}
	if r.Kind == "" {
		return v
	}
	v.Lifecycle = r.lifecycle()
	if v.Kind = kinds[r.Kind]; v.Kind == nil {
		v.Err = fmt.Errorf("this version of tend has no kind %q", r.Kind)
		return v
	}
	v.Resource = v.Kind.New()
	if r.Arguments != nil {
		if err := schema.Unmarshal(r.Arguments, v.Resource); err != nil {
			v.Err = fmt.Errorf("its stored arguments cannot be read: %w", err)
		}
	}
	return v
}

// secrets returns the sensitive arguments that are plain strings.
func (r record) secrets() (secrets []string) {
	var arguments map[string]json.RawMessage
	if r.Sensitive == nil || json.Unmarshal(r.Arguments, &arguments) != nil {
		return nil
	}
	for name, raw := range arguments {
		var text string
		if slices.Contains(r.Sensitive, name) && json.Unmarshal(raw, &text) == nil {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

func (r *record) noteClaims(claims claimSet) {
	if claims.real != claims.written {
		r.Real = claims.real
	}
	for _, claim := range claims.all[:claims.owned] {
		if claim.Thing == claims.all[0].Thing && claim.Part != PartWhole && claim.Part != PartState {
			r.Parts = append(r.Parts, claim.Part)
		}
	}
}

// claims returns those of the vertex that was rebuilt from the record.
func (r record) claims(v *Vertex) claimSet {
	c := v.claims()
	for _, part := range r.Parts {
		if _, known := wantOf(c.Parts, part); !known && len(c.Parts) > 0 {
			c.Parts = slices.Insert(c.Parts, 1, Claim{Thing: c.Parts[0].Thing, Part: part})
		}
	}
	if r.Dropped && !c.List { // the thing itself is still the block's
		c.Parts = slices.DeleteFunc(c.Parts, func(claim Claim) bool { return claim.Part == PartState })
	}
	c.Makes = nil
	s := c.set()
	return s.leadingTo(cmp.Or(r.Real, s.written))
}
