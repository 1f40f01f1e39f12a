package engine

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/schema"
)

// A resource that owns something is known by that, whatever its block is called.
// One that owns nothing, such as a command, counts as renamed if one edit replaces
// it by another with the same kind, arguments and instance keys. The keys matter:
// a new user must not inherit the password of one who left.

var instanceKey = regexp.MustCompile(`\[(\d+|"([^"\\]|\\.)*")\]`)

func renameSignature(kind, address string, arguments []byte) string {
	return kind + strings.Join(instanceKey.FindAllString(address, -1), "") + string(arguments)
}

func (d *departure) mayBeRenamed() bool {
	r := d.record
	return d.key == r.Address && r.Arguments != nil && d.state == undecided && !r.Left && !r.Lost
}

func (p *Program) mayBeHeir(n *node) bool {
	_, recorded := p.records[n.record]
	return !recorded && n.key == journalKey(n.vertex.Address) && !n.state.Spec.Skip && !n.vertex.isData()
}

// adopt gives each of the nodes that is a renamed resource what the journal holds of it.
func (p *Program) adopt(nodes []*node) {
	if len(p.departures) == 0 {
		return
	}
	unknown := p.unknownAddresses()
	candidates := map[string][]*departure{}
	for _, d := range p.sortedDepartures() {
		if r := d.record; d.mayBeRenamed() && unknown.covering(r.Address) == "" {
			signature := renameSignature(r.Kind, r.Address, r.Arguments)
			candidates[signature] = append(candidates[signature], d)
		}
	}
	for _, n := range nodes {
		if len(candidates) == 0 || !n.vertex.isComplete() || !p.mayBeHeir(n) {
			continue
		}
		for _, form := range []Resource{n.vertex.concealed(), n.vertex.Resource} { // it may not have been concealed then
			arguments, _ := schema.Marshal(form) // nil matches nothing
			signature := renameSignature(n.vertex.Kind.ID(), n.vertex.Address, arguments)
			same := candidates[signature]
			if len(same) > 0 && p.move(same[0], n) == nil {
				candidates[signature] = same[1:]
				break
			}
		}
	}
}

// unknownHeirs returns, by kind, a new vertex whose arguments may yet show that it
// is a renamed resource. The empty kind is that of a module.
func (p *Program) unknownHeirs() map[string]string {
	heirs := map[string]string{}
	for _, n := range p.live {
		switch v := n.vertex; {
		case !v.Unknown || !p.mayBeHeir(n):
		case v.Kind == nil:
			heirs[""] = v.Address
		default:
			heirs[v.Kind.ID()] = v.Address
		}
	}
	return heirs
}

func (p *Program) move(d *departure, n *node) error {
	if err := p.ledger.move(d.key, n.key); err != nil {
		return err
	}
	p.passNote(d.record.Address, n)
	if n.vertex.isShared() {
		p.amendNote(n.state.Name, func(note *note) { note.Was = d.key })
	}
	d.returnAs(n)
	p.deleteRecord(d.key)
	delete(p.departures, d.key)
	return nil
}

// move gives one key the originals, the memo and the verdicts of another.
func (l *ledger) move(from, to string) error {
	var writes []journal.Write
	var err error
	for _, table := range []journal.Table{journal.Originals, journal.Touched} {
		all, failure := l.savedUnder(table, from)
		err = errors.Join(err, failure)
		for _, saved := range all {
			err = errors.Join(err, saved.moveTo(l, entryKey{table, partKey(to, saved.Part)}))
		}
	}
	for _, at := range []entryKey{{journal.Memos, from}, {journal.Memos, heardKey(from)}, {journal.Outputs, from}} {
		value, failure := l.get(at.table, at.key)
		if err = errors.Join(err, failure); value != nil {
			writes = append(writes, journal.Write{Table: at.table, Key: at.key, Value: value})
		}
	}
	if err != nil {
		return err
	}
	for _, old := range writes {
		moved := journal.Write{Table: old.Table, Key: to + strings.TrimPrefix(old.Key, from), Value: old.Value}
		l.write(moved, journal.Write{Table: old.Table, Key: old.Key})
	}
	return nil
}
