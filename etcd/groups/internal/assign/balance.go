package assign

import "slices"

// demand is a group that needs some of its options, beside its fixed hosts.
type demand struct {
	fixed   []int
	options []option
	count   int
}

// option is a host that a group may pick.
type option struct {
	host   int
	moves  int // 1, unless it is a member already
	picked bool
}

func (d *demand) picked() (hosts []int) {
	for _, o := range d.options {
		if o.picked {
			hosts = append(hosts, o.host)
		}
	}
	return hosts
}

// loads holds the number of groups of each host.
type loads []int

func (l loads) set(o *option, picked bool) {
	if o.picked {
		l[o.host]--
	}
	o.picked = picked
	if picked {
		l[o.host]++
	}
}

// balance makes the picks. Groups that choose in turn get close to the best, and
// quickly; exchanges among several groups then reach it.
func balance(demands []*demand, hosts int) {
	load := make(loads, hosts)
	for _, d := range demands {
		for _, h := range d.fixed {
			load[h]++
		}
		for i := range d.options {
			load.set(&d.options[i], d.options[i].moves == 0)
		}
	}
	// All get their sizes first, since growth alone may even the load out.
	for _, d := range demands {
		d.choose(load, 1, len(demands)+1)
	}
	for changed := true; changed; {
		changed = false
		for _, d := range demands {
			changed = d.choose(load, 2, 1) || changed
		}
	}
	newNetwork(demands, load).cancelCycles()
}

// choose picks the cheapest hosts, at a price for each of their other groups and
// one for a move. It reports a change, which it never makes among equals.
func (d *demand) choose(load loads, perGroup, perMove int) (changed bool) {
	// Numbers sort quickest: each is a rank, with an index in its lower half.
	order := make([]int64, len(d.options))
	for i, o := range d.options {
		rank := 2*(perGroup*load[o.host]+perMove*o.moves) + 1
		if o.picked {
			rank -= 2*perGroup + 1
		}
		order[i] = int64(rank)<<32 | int64(i)
	}
	slices.Sort(order)
	for place, ranked := range order {
		o := &d.options[uint32(ranked)]
		changed = changed || o.picked != (place < d.count)
		load.set(o, place < d.count)
	}
	return changed
}
