package assign

// network is the residual network of the picks, seen as a flow from the groups
// through the hosts to a sink. A group leads to each host that it could take, and a
// host to each group that could let it go. A host's nth group costs n steps, so the
// cheapest flow is the most even, and a step outweighs all the moves of a cycle.
// A flow is the cheapest exactly if no cycle has a negative cost.
type network struct {
	demands []*demand
	load    loads
	step    int
	// The nodes are the hosts, then the groups, then the sink.
	nodes   []node
	relaxed bool
}

// node has the cheapest way to it that Bellman and Ford's search has found so far.
type node struct {
	cost int
	from int
	via  *option // nil to and from the sink
}

const nowhere = -1

func newNetwork(demands []*demand, load loads) *network {
	n := &network{demands: demands, load: load, step: len(demands) + 1, nodes: make([]node, len(load)+len(demands)+1)}
	for i := range n.nodes {
		n.nodes[i].from = nowhere
	}
	return n
}

// cancelCycles makes exchanges until none is left that gains anything. Costs fall
// for ever along a negative cycle, so the ways to the nodes come to form one.
func (n *network) cancelCycles() {
	for n.relaxAll() {
		walkOf := make([]int, len(n.nodes))
		for start := range n.nodes {
			at, walk := start, start+1
			for ; at != nowhere && walkOf[at] == 0; at = n.nodes[at].from {
				walkOf[at] = walk
			}
			if at != nowhere && walkOf[at] == walk {
				n.exchange(at)
			}
		}
	}
}

// exchange turns every pick around the cycle through a node.
func (n *network) exchange(at int) {
	for n.nodes[at].from != nowhere {
		here := &n.nodes[at]
		if here.via != nil {
			n.load.set(here.via, !here.via.picked)
		}
		at, here.from = here.from, nowhere
	}
}

// relaxAll reports whether it found a cheaper way to any node.
func (n *network) relaxAll() bool {
	n.relaxed = false
	sink := len(n.nodes) - 1
	for h, load := range n.load {
		n.relax(sink, h, -load*n.step, nil)
	}
	for i, d := range n.demands {
		group := len(n.load) + i
		for j := range d.options {
			if o := &d.options[j]; o.picked {
				n.relax(o.host, group, -o.moves, o)
			}
		}
		for j := range d.options {
			if o := &d.options[j]; !o.picked {
				n.relax(group, o.host, o.moves, o)
			}
		}
	}
	for h, load := range n.load {
		n.relax(h, sink, (load+1)*n.step, nil)
	}
	return n.relaxed
}

func (n *network) relax(from, to, cost int, via *option) {
	cost += n.nodes[from].cost
	if cost < n.nodes[to].cost {
		n.nodes[to], n.relaxed = node{cost, from, via}, true
	}
}
