package engine

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"

	"github.com/tend/tend/engine/journal"
)

var hashSeed = maphash.MakeSeed()

func (p *Program) readRecords() error {
	p.records = map[string]uint64{}
	return p.ledger.Scan(journal.Records, "", func(key string, value []byte) error {
		p.records[key] = maphash.Bytes(hashSeed, value)
		p.sharesRecords = p.sharesRecords || strings.Contains(key, sharedRecord)
		return nil
	})
}

func (p *Program) readRecord(key string) (record, error) {
	var r record
	value, err := p.ledger.get(journal.Records, key)
	if err == nil {
		err = json.Unmarshal(value, &r)
	}
	return r, err
}

// draft is a record with its stored form.
type draft struct {
	record
	value []byte
	err   error
}

// draftOf changes nothing, so that many can be made at once.
func draftOf(n *node) *draft {
	v := n.vertex
	if v.Unknown || v.isPlaceholder() || n.conflict != nil || n.state.Spec.Skip {
		return nil
	}
	r, err := newRecord(v)
	r.noteClaims(n.claims)
	return &draft{r, r.encode(), err}
}

func (r record) encode() []byte {
	value, _ := json.Marshal(r) // strings and valid JSON
	return value
}

// draftsPerWorker is about a millisecond of work.
const draftsPerWorker = 500

// record brings the nodes' records up to date. It writes only differences, so a
// run of an unchanged program syncs nothing.
func (p *Program) record(nodes ...*node) {
	drafts := make([]*draft, len(nodes))
	draftFrom := func(start int) {
		for i := start; i < min(start+draftsPerWorker, len(nodes)); i++ {
			drafts[i] = draftOf(nodes[i])
		}
	}
	var workers sync.WaitGroup
	for start := draftsPerWorker; start < len(nodes); start += draftsPerWorker {
		workers.Go(func() { draftFrom(start) })
	}
	draftFrom(0)
	workers.Wait()
	for i, n := range nodes {
		if drafts[i] != nil {
			p.recordDraft(n, drafts[i])
		}
	}
}

func (p *Program) recordDraft(n *node, d *draft) {
	if n.vertex.Sensitive != nil {
		p.amendNote(n.vertex.Address, func(n *note) { n.Sensitive = true })
	}
	if d.err != nil {
		n.conflict = fmt.Errorf("it cannot be journaled: %w", d.err)
		return
	}
	p.storeRecord(n.record, d.record, d.value, n)
	p.takeOverRevert(n)
}

func (p *Program) writeRecord(key string, r record) { p.storeRecord(key, r, r.encode(), nil) }

// storeRecord stores r. If that renames a record, owner inherits its note.
func (p *Program) storeRecord(key string, r record, value []byte, owner *node) {
	hash := maphash.Bytes(hashSeed, value)
	known, had := p.records[key]
	if had && known == hash {
		return
	}
	if had && owner != nil && len(p.notes)+len(p.departures) > 0 {
		old, err := p.readRecord(key)
		if err == nil && old.Address != r.Address {
			p.passNote(old.Address, owner)
		}
		p.keepListener(r.Address, old.After, r.After)
	}
	p.records[key] = hash
	p.ledger.put(journal.Records, key, value)
}

func (p *Program) deleteRecord(key string) {
	delete(p.records, key)
	p.ledger.put(journal.Records, key, nil)
}

// sharedRecord joins an identity and an address, in the key of each record but one of
// those that have the same identity.
const sharedRecord = "\x01"

// assignRecords gives each node the key of its record, the one that it had if possible.
// It returns those whose key is another than before.
func (p *Program) assignRecords() (moved []*node) {
	first := make(map[string]*node, len(p.live))
	own := func(n *node) string { return n.key + sharedRecord + journalKey(n.vertex.Address) }
	keepsOwn := func(n *node) bool {
		_, recorded := p.records[own(n)]
		return recorded
	}
	for _, n := range p.live {
		switch other := first[n.key]; {
		case p.sharesRecords && keepsOwn(n):
		case other == nil:
			first[n.key] = n
		default:
			p.sharesRecords = true
			if r, err := p.readRecord(n.key); err == nil && r.Address == n.vertex.Address {
				first[n.key] = n
			}
		}
	}
	for _, n := range p.live {
		key := n.key
		if first[key] != n {
			key = own(n)
		}
		if n.record != "" && n.record != key {
			moved = append(moved, n)
		}
		n.record = key
	}
	return moved
}
