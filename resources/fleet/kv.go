package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
)

type kv struct {
	Key       string `tend:"key,required" doc:"The key: up to 1 KiB of text. Slashes mean nothing, but make good prefixes."`
	Value     string `tend:"value,required,bulk" doc:"The value: up to 1 MiB of text. It cannot be sensitive."`
	Ephemeral bool   `tend:"ephemeral" default:"false" doc:"The value goes when this host's lease ends."`

	host *etcd.Host
}

// original is the value that prevailed before, if tend had to remove it.
type original struct {
	Writer string `json:"writer,omitempty"`
	Value  string `json:"value,omitempty"`
}

func (k *kv) Validate() error {
	return errors.Join(resource.Blame("key", etcd.CheckKey(k.Key)), resource.Blame("value", etcd.CheckValue(k.Key, k.Value)))
}

func (k *kv) Claims() resource.Claims {
	return resource.Claims{Owns: []resource.Thing{keyClaim(k.Key)}}
}

// keyState is the key as one writer finds it.
type keyState struct {
	writer string
	own    *etcd.Value
	// ahead are the values that prevail over its own, or would.
	ahead []etcd.Value
	stale error
}

func (k *kv) read(ctx context.Context, run resource.Run) (s keyState, err error) {
	s.writer = k.host.Name()
	if run.Info().Scope == resource.ClusterScope {
		s.writer = etcd.Coordinator
	}
	if err := k.host.Admitted(ctx, run.Worker()); err != nil {
		return s, err
	}
	s.ahead, s.stale, err = k.host.AllValues(ctx, run.Worker(), k.Key)
	if i := slices.IndexFunc(s.ahead, func(v etcd.Value) bool { return v.Writer == s.writer }); i >= 0 {
		s.own, s.ahead = &s.ahead[i], s.ahead[:i]
	}
	return s, err
}

func (k *kv) CheckApply(ctx context.Context, run resource.Run) error {
	info := run.Info()
	switch {
	case info.IsSensitive("key") || info.IsSensitive("value"):
		return errors.New("a shared value cannot be sensitive, since every host can read it")
	case k.Ephemeral && info.Scope == resource.ClusterScope:
		return errors.New("ephemeral: a value with cluster scope has no host to go with")
	}
	s, err := k.read(ctx, run)
	write := etcd.Write{Key: etcd.ValueKey(s.writer, k.Key), Value: append([]byte{}, k.Value...)}
	if err == nil && k.Ephemeral {
		write.Lease, err = k.host.Lease(ctx, run.Worker())
	}
	if err != nil {
		return err
	}
	replaced, conflict := k.toReplace(ctx, run, s)
	if s.own != nil && string(s.own.Value) == k.Value && (s.own.Lease != 0) == k.Ephemeral && replaced == nil {
		if s.own.Lease != write.Lease && !info.Dry { // like a heartbeat, this changes nothing that anyone reads
			run.Worker().Idle(func() { _, err = k.host.Commit(ctx, nil, write) })
		}
		return cmp.Or(err, conflict)
	}
	before, writes := s.own, []etcd.Write{write}
	for _, v := range slices.Backward(replaced) {
		before, writes = &v, append(writes, etcd.Delete(v.Entry.Key))
	}
	change := resource.Change{Diff: k.diff(before), Originals: []resource.Original{{State: originalOf(before)}}}
	if err := k.commit(ctx, run, s, change, writes); errors.Is(err, etcd.ErrDenied) && replaced != nil {
		return fmt.Errorf("the key %q has another value from %s, which this host may not replace: %w", k.Key, writerName(replaced[0].Writer), err)
	} else if err != nil {
		return err
	}
	return conflict
}

// toReplace returns the other values that are in the way. Those of a live host stay, or
// the two would never stop.
func (k *kv) toReplace(ctx context.Context, run resource.Run, s keyState) (replaced []etcd.Value, conflict error) {
	for _, v := range s.ahead {
		if string(v.Value) == k.Value {
			break
		}
		if v.Writer == etcd.Coordinator {
			return nil, fmt.Errorf("the key %q has another value from a resource with cluster scope", k.Key)
		} else if v.Writer != etcd.Fleet {
			if live, err := k.host.IsLive(ctx, run.Worker(), v.Writer); err != nil {
				return nil, err
			} else if live {
				return nil, fmt.Errorf("the key %q has another value from %s, which had it first", k.Key, writerName(v.Writer))
			}
		}
		replaced = append(replaced, v)
	}
	return replaced, nil
}

func writerName(writer string) string {
	if writer == etcd.Fleet || writer == etcd.Coordinator {
		return "the fleet"
	}
	return "the host " + writer
}

func originalOf(v *etcd.Value) original {
	if v == nil || v.Lease != 0 {
		return original{}
	}
	return original{v.Writer, string(v.Value)}
}

func (k *kv) diff(before *etcd.Value) []resource.Diff {
	if before == nil {
		return []resource.Diff{{Field: "state", Before: "absent", After: "present"}, valueDiff("", k.Value)}
	}
	if string(before.Value) != k.Value {
		return []resource.Diff{valueDiff(string(before.Value), k.Value)}
	}
	return []resource.Diff{{Field: "ephemeral", Before: strconv.FormatBool(!k.Ephemeral), After: strconv.FormatBool(k.Ephemeral)}}
}

func valueDiff(before, after string) resource.Diff {
	const longestShown = 64 << 10
	if len(before) > longestShown || len(after) > longestShown {
		before, after = fmt.Sprintf("(%d bytes)", len(before)), fmt.Sprintf("(%d other bytes)", len(after))
	}
	return resource.Diff{Field: "value", Before: before, After: after, Text: slices.Contains([]byte(before+after), '\n')}
}

func (k *kv) commit(ctx context.Context, run resource.Run, s keyState, change resource.Change, writes []etcd.Write) error {
	change.Apply = func() (err error) {
		if err = s.stale; err == nil {
			run.Worker().Idle(func() { _, err = k.host.Commit(ctx, nil, writes...) })
		}
		return resource.Untouched(err)
	}
	return run.Change(change)
}

func (k *kv) Revert(ctx context.Context, run resource.Run) error {
	var was original
	saved, err := resource.DecodeOriginals(run, &was)
	if err != nil || len(saved) == 0 {
		return err
	}
	s, err := k.read(ctx, run)
	if err != nil || s.own == nil {
		return err
	}
	writes := []etcd.Write{etcd.Delete(s.own.Entry.Key)}
	change := resource.Change{Diff: []resource.Diff{{Field: "state", Before: "present", After: "absent"}}}
	if was.Writer != "" {
		restore := etcd.Write{Key: etcd.ValueKey(was.Writer, k.Key), Value: append([]byte{}, was.Value...)}
		change.Diff = []resource.Diff{valueDiff(string(s.own.Value), was.Value)}
		if was.Writer == s.writer {
			writes = nil
		}
		writes = append(writes, restore)
	}
	err = k.commit(ctx, run, s, change, writes)
	if err != nil {
		return err
	}
	return resource.ForgetReverted(run, saved)
}
