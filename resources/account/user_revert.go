package account

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/admin"
)

// formerUser returns whether the user existed, if tend changed that, and the old
// values of the properties that it changed.
func formerUser(run resource.Run) (was *existence, values properties, err error) {
	saved, err := run.Backups().Originals()
	values = properties{}
	for i := 0; err == nil && i < len(saved); i++ {
		var value string
		if saved[i].Part == "" {
			err = saved[i].Decode(&was)
			continue
		}
		err = saved[i].Decode(&value)
		values[saved[i].Part] = value
	}
	return was, values, err
}

func (u *user) Revert(ctx context.Context, run resource.Run) error {
	was, want, err := formerUser(run)
	if err != nil || was == nil && len(want) == 0 {
		return err
	}
	have, lookErr := u.look(run, false)
	stays, memoErr := wasThereBefore(run)
	err = cmp.Or(lookErr, memoErr)
	if err != nil {
		return err
	}
	made := was != nil && was.User == nil
	others := stayersOf(run, u.thing())
	switch {
	case others.hold(resource.PartState):
		return u.revertParts(ctx, run, others, have, want, made && !stays)
	case made && !stays:
		err = u.reach(ctx, run, have, nil)
	case have != nil:
		if made {
			run.Note("the user stays, having been there before tend")
		}
		err = u.restore(ctx, run, have, want)
	case was != nil && !made:
		err = u.restore(ctx, run, nil, was.User.with(want))
	}
	if err != nil {
		return err
	}
	return forgetOriginals(run, everyPart)
}

// revertParts gives up what only this block holds of a user who stays.
func (u *user) revertParts(ctx context.Context, run resource.Run, others stayers, have, want properties, made bool) error {
	if have == nil {
		return nil
	}
	released := func(part string) bool {
		if strings.HasPrefix(part, memberOf) {
			return (u.ExactGroups || run.Neighbours().Claimed(u.thing(), part)) && !others.hold(part) && !others.hold(exactPart)
		}
		return run.Neighbours().Claimed(u.thing(), part) && !others.hold(part)
	}
	if made {
		unasked, err := u.unasked(ctx, run, others, released("shell"))
		if err != nil {
			return err
		}
		want = want.with(unasked)
	}
	maps.DeleteFunc(want, func(part, _ string) bool { return !released(part) })
	err := u.restore(ctx, run, have, want)
	if err != nil {
		return err
	}
	return forgetOriginals(run, released)
}

// unasked returns what a new user gets without this block, but for the ids and the home, which its files have.
func (u *user) unasked(ctx context.Context, run resource.Run, others stayers, withShell bool) (properties, error) {
	plain := properties{"comment": "", passwordField: "!", "shell": noLogin()}
	for _, name := range u.Groups {
		plain[memberOf+name] = ""
	}
	isSystem := u.System || slices.ContainsFunc(others, func(h resource.Holder) bool {
		other, ok := h.Resource.(*user)
		return ok && other.System
	})
	if isSystem || !withShell {
		return plain, nil
	}
	run.Worker().Slow()
	defaults, err := admin.Run(ctx, proc.Command{Argv: []string{"useradd", "--defaults"}})
	for line := range strings.Lines(defaults) {
		shell, ok := strings.CutPrefix(strings.TrimSpace(line), "SHELL=")
		if ok {
			plain["shell"] = shell
		}
	}
	return plain, admin.Explain(run, err)
}

func (u *user) restore(ctx context.Context, run resource.Run, have, want properties) error {
	groups, err := u.host.groups.Get()
	if err != nil {
		return err
	}
	for _, name := range want.groups() {
		if groups[name] == nil {
			run.Warn("the group %s is gone, so the user is not put back in it", name)
			delete(want, memberOf+name)
		}
	}
	return u.reach(ctx, run, have, want)
}
