package packages

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// In a journal of format 1 each block had a memo and originals of its own. A part was the
// name of a package, with formerHold after it for the hold alone.
const formerHold = " hold"

// formerBlock is what such a journal has of one block.
type formerBlock struct {
	resource.LegacyState `json:"-"`
	Found                map[string]bool `json:"found"`
	Brought              []string        `json:"brought"`
	Displaced            []string        `json:"displaced"`
}

type formerOriginal struct {
	manager.Package
	Displaced bool `json:"displaced"`
}

func upgrade(u resource.Upgrade) error {
	blocks, err := formerBlocks(u)
	first := map[string]*formerBlock{}
	for _, b := range blocks {
		for name := range b.Found {
			if first[name] == nil || b.rank(name) < first[name].rank(name) {
				first[name] = b
			}
		}
	}
	memos := map[string]memo{}
	for _, b := range blocks {
		err = errors.Join(err, b.moveOriginals(u, first))
		for name := range b.Found {
			memos[name] = memo{first[name].Found[name], union(memos[name].Brought, b.Brought), union(memos[name].Displaced, b.Displaced)}
			u.Touch(b.LegacyState, claim(name))
		}
		u.SetMemo(b.LegacyState, nil)
	}
	for name, m := range memos {
		err = errors.Join(err, u.Remember(claim(name), m))
	}
	return err
}

func formerBlocks(u resource.Upgrade) (blocks []*formerBlock, err error) {
	named, err := u.States(claim("").Space)
	lists, listErr := u.StatesByAddress("package")
	for _, f := range slices.Concat(named, lists) {
		_, isPackage := f.Resource.(*packageSet)
		if f.Memo == nil || !isPackage && f.Resource != nil { // such as a pippet
			continue
		}
		b := &formerBlock{}
		err = errors.Join(err, json.Unmarshal(f.Memo, b))
		b.LegacyState = f
		blocks = append(blocks, b)
	}
	return blocks, errors.Join(err, listErr)
}

// rank is least for the block that had a name first: one that it has left, or else
// one that did not find it there.
func (b *formerBlock) rank(name string) (n int) {
	r, ok := b.Resource.(*packageSet)
	if ok && slices.ContainsFunc(r.names(), func(listed string) bool { return claim(listed) == claim(name) }) {
		n += 2
	}
	if b.Found[name] {
		n++
	}
	return n
}

func (b *formerBlock) moveOriginals(u resource.Upgrade, first map[string]*formerBlock) (err error) {
	all := slices.Concat(b.Originals, b.Previous)
	states := make([]formerOriginal, len(all))
	var changed []string
	for i, saved := range all {
		err = errors.Join(err, saved.Decode(&states[i]))
		if !states[i].Displaced {
			changed = append(changed, states[i].Name)
		}
	}
	for i := 0; err == nil && i < len(all); i++ {
		was := states[i].Package
		as := resource.Original{Of: claim(was.Name), Part: resource.PartState, State: was}
		switch {
		case strings.HasSuffix(all[i].Part, formerHold):
			as.Part = holdPart
		case states[i].Displaced:
			as.Part = displacedPart + was.Name
			for _, name := range changed {
				as.Of = claim(name)
				err = errors.Join(err, u.Preserve(as))
			}
		}
		u.Touch(b.LegacyState, as.Of)
		if i >= len(b.Originals) || cmp.Or(first[was.Name], b) == b {
			err = errors.Join(err, u.Move(b.LegacyState, all[i], as))
			continue
		}
		err = errors.Join(err, u.Preserve(as))
		u.Drop(all[i])
	}
	return err
}
