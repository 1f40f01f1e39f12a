// Package holds stores the holds that people have placed: in the state directory, for
// all of its programs, and in the store, for the fleet.
package holds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/private"
)

// The sources. A host keeps a copy of the fleet's, for when the store is away.
const (
	Host  = status.FromHost
	Fleet = status.FromFleet
)

// List is the holds of one source.
type List []status.Placed

// Without returns those that have not expired, and are not to be dropped.
func (l List) Without(drop func(status.Placed) bool) List {
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(l), func(r status.Placed) bool { return !now.Before(r.Until) || drop(r) })
}

// For returns the holds on a program.
func (l List) For(program status.Identity) (holds []engine.Hold) {
	for _, r := range l {
		if program.AnswersTo(r.Program) {
			holds = append(holds, r.ForEngine())
		}
	}
	return holds
}

func file(dir state.Dir, source string) string { return filepath.Join(dir.Holds(), source+".json") }

// Read needs no lock.
func Read(dir state.Dir, source string) (list List, err error) {
	path := file(dir, source)
	var data []byte
	if err = private.Check(filepath.Dir(path)); err == nil {
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("the holds cannot be read: %w", err)
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("the holds in %s are damaged (%w): removing that file lifts them", path, err)
	}
	return list, nil
}

// Update changes a list durably, one process at a time.
func Update(dir state.Dir, source string, change func(List) List) (err error) {
	if err := atomicfile.MkdirAll(dir.Holds()); err != nil {
		return err
	}
	lock := flock.New(dir.Holds(), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	list, err := Read(dir, source)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(file(dir, source), change(list).encode()); err != nil {
		return err
	}
	return atomicfile.SyncName(file(dir, source))
}

// Equal reports whether two lists would be stored alike.
func (l List) Equal(other List) bool { return bytes.Equal(l.encode(), other.encode()) }

func (l List) encode() []byte {
	data, _ := json.Marshal(append(List{}, l...)) // strings and times
	return data
}
