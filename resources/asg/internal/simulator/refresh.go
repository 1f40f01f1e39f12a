package simulator

import (
	"fmt"
	"slices"
)

type refresh struct {
	InstanceRefreshId, Status, StatusReason string
	PercentageComplete                      int

	old          []*Instance
	total, surge int
	// Of the instances known at the start, those in the warm pool go last, unless it skips them.
	known []*Instance
	skips func(*Instance) bool
}

func (g *Group) refreshing() bool {
	return len(g.refreshes) > 0 && g.refreshes[0].Status == "InProgress"
}

func (now *refresh) finish(g *Group) {
	now.Status = "Successful"
	for _, i := range g.warm() {
		if slices.Contains(now.known, i) && !now.skips(i) {
			i.LifecycleState = "Terminating"
		}
	}
	if g.WarmPoolConfiguration != nil {
		g.WarmPoolConfiguration.Instances = slices.DeleteFunc(g.warm(), (*Instance).Ended)
	}
}

func (r *Region) startRefresh(g *Group, f form) (string, Fault) {
	if g.refreshing() {
		return "", refuse("InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
	}
	least, most := f.number("Preferences.MinHealthyPercentage", 90), f.number("Preferences.MaxHealthyPercentage", 100)
	if most < 100 || most > 200 || most-least > 100 {
		return "", invalid("The healthy percentages are out of range")
	}
	now := r.current(g)
	skips := func(i *Instance) bool {
		matches := now != nil && i.LaunchTemplate != nil && *i.LaunchTemplate == *now
		return matches && f.Get("Preferences.SkipMatching") == "true" ||
			i.ProtectedFromScaleIn && f.Get("Preferences.ScaleInProtectedInstances") != "Refresh"
	}
	old := slices.DeleteFunc(g.Live(), skips)
	started := &refresh{
		InstanceRefreshId: fmt.Sprint("refresh-", len(g.refreshes)+1), Status: "InProgress",
		old: old, skips: skips, known: g.All(), total: len(old), surge: max(g.DesiredCapacity*(most-100)/100, 1),
	}
	if least < 100 {
		started.surge = 0
	}
	g.refreshes = slices.Insert(g.refreshes, 0, started)
	return element("InstanceRefreshId", started.InstanceRefreshId), Fault{}
}

// Refreshes counts the instance refreshes that were ever started.
func (g *Group) Refreshes() int { return len(g.refreshes) }

func (g *Group) describeRefreshes(f form) string {
	ids := f.list("InstanceRefreshIds", "")
	return members("InstanceRefreshes", slices.DeleteFunc(slices.Clone(g.refreshes), func(r *refresh) bool {
		return ids != nil && !slices.Contains(ids, r.InstanceRefreshId)
	}))
}

// advanceRefresh returns how many instances the group has beyond its desired capacity.
func (r *Region) advanceRefresh(g *Group) int {
	if !g.refreshing() {
		return 0
	}
	now := g.refreshes[0]
	if len(g.activities) > 0 {
		now.Status, now.StatusReason = "Failed", g.activities[0].StatusMessage
		return 0
	}
	now.old = slices.DeleteFunc(now.old, func(i *Instance) bool { return !slices.Contains(g.Live(), i) })
	if len(now.old) > 0 && r.Serving(g) >= g.DesiredCapacity+min(now.surge, 1) {
		r.End(g, now.old[0])
		now.old = now.old[1:]
		now.PercentageComplete = 100 * (now.total - len(now.old)) / now.total
	}
	if len(now.old) == 0 {
		now.finish(g)
	}
	return min(now.surge, len(now.old))
}
