package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/etcd"
)

// checkPlacements refuses a run_on that no host could ever answer to. A server has no labels
// and is in no group, so only hosts count.
func (d *Draft) checkPlacements(ctx context.Context) (refusal, err error) {
	description := d.Revision.Staged.Description
	if description.Placements == nil {
		return nil, nil
	}
	w := etcd.NewWaiter()
	defer w.Close()
	hosts, err := d.store.List(ctx, etcd.HostsSpace)
	if err != nil {
		return nil, err
	}
	members, s := etcd.Members(hosts), newSelector(ctx, d.store, w)
	members = slices.DeleteFunc(members, func(m etcd.Member) bool { return m.NeverCoordinates })
	for _, p := range description.Placements {
		wanted := []Selection{{Labels: p.Labels, Group: p.Group}}
		if group, named := p.Labels["group"]; named { // that label may also name a group
			rest := maps.Clone(p.Labels)
			delete(rest, "group")
			wanted = append(wanted, Selection{Labels: rest, Group: group})
		}
		if wanted[len(wanted)-1].Group != "" && declaresGroups(description) {
			continue
		}
		isMet := slices.ContainsFunc(members, func(m etcd.Member) bool {
			return slices.ContainsFunc(wanted, func(selection Selection) bool { return s.selects(selection, m) })
		})
		if !isMet {
			refusal = errors.Join(refusal, fmt.Errorf("the run_on of %s asks for %s, which matches no agent that may coordinate", p.Address, wanted[0]))
		}
	}
	return refusal, s.err
}

// declaresGroups reports whether the update itself may give a group its members.
func declaresGroups(d stage.Description) bool {
	return slices.ContainsFunc(d.Resources, func(r stage.Resource) bool { return strings.Contains(r.Address, "instance_group.") && r.Shared })
}
