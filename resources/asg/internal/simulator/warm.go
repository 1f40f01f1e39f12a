package simulator

import "slices"

// WarmPool holds instances that were launched ahead. They are not among the group's, and
// keep the template that they were launched with. Scaling out takes them first.
type WarmPool struct {
	MinSize        int
	ReuseOnScaleIn bool        `xml:"InstanceReusePolicy>ReuseOnScaleIn"`
	Instances      []*Instance `xml:"-"`
}

func (g *Group) warm() []*Instance {
	if g.WarmPoolConfiguration == nil {
		return nil
	}
	return g.WarmPoolConfiguration.Instances
}

// All returns the instances in the group and in its warm pool.
func (g *Group) All() []*Instance { return slices.Concat(g.Instances, g.warm()) }

func (r *Region) scaleOut(g *Group) {
	var i *Instance
	if len(g.warm()) > 0 && !g.refreshing() {
		i, g.WarmPoolConfiguration.Instances = g.warm()[0], g.warm()[1:]
		i.LifecycleState, i.born, i.since = "Pending", r.tick, r.tick
	} else {
		i = r.launch(g)
	}
	if i != nil {
		i.ProtectedFromScaleIn = g.NewInstancesProtectedFromScaleIn
		g.Instances = append(g.Instances, i)
	}
}

func (r *Region) scaleIn(g *Group, i *Instance) {
	pool := g.WarmPoolConfiguration
	if pool == nil || !pool.ReuseOnScaleIn {
		r.End(g, i)
		return
	}
	r.detach(g, i, false)
	i.LifecycleState = "Warmed:Stopped"
	pool.Instances = append(pool.Instances, i)
}

func (r *Region) fillPool(g *Group) {
	pool := g.WarmPoolConfiguration
	if pool == nil || len(pool.Instances) >= pool.MinSize || !g.runs("Launch") {
		return
	}
	i := r.launch(g)
	if i != nil {
		i.LifecycleState = "Warmed:Stopped"
		pool.Instances = append(pool.Instances, i)
	}
}

func (r *Region) describeWarmPool(g *Group, f form) string {
	part, next := page(r, f, g.warm(), f.number("MaxRecords", 50))
	return members("Instances", part) + token("NextToken", next)
}
