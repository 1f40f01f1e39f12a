package lang

import (
	"container/heap"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// maxInstances is the limit on the instances of all blocks together.
const maxInstances = 1_000_000

// maxText is the limit on the text in their arguments. A test lowers it.
var maxText int64 = 2 << 30

// evaluation is the work in hand.
type evaluation struct {
	// waiting holds the nodes to evaluate by rank, and ranks those that have any.
	waiting [][]*node
	ranks   rankHeap
	clock   int

	instances int
	text      int64
	overLimit bool
	// sharedArguments holds, by module block, the value of the variable in hand if
	// that is the same for all of its instances.
	sharedArguments map[*node]cty.Value

	// uncommitted are the nodes evaluated since the last commit.
	uncommitted []*node
	// fresh are the errors that are new, and regressed says that a node which
	// had none has some.
	fresh     []problem
	regressed bool
	listed    []listedKey

	outputsChanged bool
}

func newEvaluation(ranks int) evaluation {
	return evaluation{waiting: make([][]*node, ranks), sharedArguments: map[*node]cty.Value{}, outputsChanged: true}
}

func (p *Program) enqueue(n *node) {
	if n.queued {
		return
	}
	n.queued = true
	rank := n.decl.Rank
	if p.waiting[rank] == nil {
		heap.Push(&p.ranks, rank)
	}
	p.waiting[rank] = append(p.waiting[rank], n)
}

func (p *Program) touch(n *node) {
	if !n.touched {
		n.touched = true
		p.uncommitted = append(p.uncommitted, n)
	}
}

// settle evaluates what is queued, and what that changes.
func (p *Program) settle() {
	for len(p.ranks) > 0 {
		rank := heap.Pop(&p.ranks).(int)
		nodes := slices.DeleteFunc(p.waiting[rank], func(n *node) bool { return n.scope.dead })
		p.waiting[rank] = nil

		// A block is expanded in all of its scopes before any instance is made, so
		// that too many are refused before they cost anything.
		visits := make([]visit, len(nodes))
		p.overLimit = false
		for i, n := range nodes {
			n.queued = false
			visits[i] = visit{Program: p, node: n}
			if n.block != nil {
				visits[i].guard(visits[i].expand)
			}
		}
		for i := range visits {
			visits[i].run()
		}
		clear(p.sharedArguments)
	}
	p.blanks = blanks{}
}

// visit is one evaluation of one node.
type visit struct {
	*Program
	*node
	found   []problem
	changed bool
	// next is what a block expands to now, which is as before unless expandedAnew.
	next         expansion
	expandedAnew bool
}

func (v *visit) run() {
	if !v.decl.Broken {
		v.guard(v.evaluate)
	}
	if v.scope.phantom {
		v.vertices = nil
	}
	if v.scope.tentative {
		v.found = missingFiles(v.found)
	}
	if !sameProblems(v.problems, v.found) {
		v.regressed = v.regressed || v.problems == nil
		v.fresh = append(v.fresh, v.found...)
	}
	v.problems = v.found
	v.touch(v.node)
	v.clock++
	v.evaluatedAt = v.clock
	if v.changed {
		v.changedAt = v.clock
		v.enqueueUsers(v.node)
	}
}

func (v *visit) evaluate() {
	switch d := v.decl; {
	case d.Variable != nil:
		v.variable()
	case d.Value != nil:
		v.namedValue()
	case d.Semaphore != nil:
		v.semaphore()
	case d.Settings != nil:
		v.settings()
	case d.Result != nil:
		v.result()
	case d.Block.Module != nil:
		v.call()
		v.checkUnusedModule()
	default:
		v.resource()
	}
}

// guard makes a panic in a library an error at the declaration. Its text may hold
// any value, so it is not shown where there are secrets.
func (v *visit) guard(step func()) {
	defer func() {
		if cause := recover(); cause != nil {
			if v.scrubber.Count() > 0 {
				cause = "its cause is hidden, since the program has sensitive values"
			}
			v.errorf(v.decl.Range, "Cannot evaluate", "%s led to a panic, which is a bug in tend: %v.", v.decl.Name, cause)
			v.set(cty.DynamicVal)
			v.placeholder(nil, nil)
		}
	}()
	step()
}

// set gives the node its value. Evaluation stops here if that is the old one.
func (v *visit) set(value cty.Value) {
	if v.evaluatedAt == 0 || !v.value.RawEquals(value) {
		v.value, v.changed = value, true
	}
}

func (p *Program) enqueueUsers(n *node) {
	s := n.scope
	for _, user := range n.decl.Users {
		switch {
		case user.Module == s.module:
			p.enqueue(s.node(user))
		case s.call != nil && user.Module == s.call.scope.module:
			p.enqueue(s.call.scope.node(user))
		default:
			for _, child := range s.node(user.Module.Call).block.children {
				p.enqueue(child.node(user))
			}
		}
	}
}

func (p *Program) takeProblems() []problem {
	problems := p.fresh
	p.fresh, p.regressed = nil, false
	return problems
}

// count charges a block's instances to the limit.
func (v *visit) count(n int) {
	v.instances += n - v.block.counted
	v.block.counted = n
	if v.instances > maxInstances && n > 0 {
		v.overLimit = true
	}
}

// refuseIfOverLimit fails a block whose instances, with those of the same block in
// other scopes, are too many.
func (v *visit) refuseIfOverLimit() {
	if !v.overLimit || v.block.counted == 0 {
		return
	}
	v.count(0)
	v.next = expansion{state: unknown}
	v.errorf(v.decl.Range, "Too many instances", "With those of %s, the program has more instances than the limit of 1,000,000.", v.decl.Name)
}

type rankHeap []int

func (h rankHeap) Len() int           { return len(h) }
func (h rankHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h rankHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(x any)        { *h = append(*h, x.(int)) }

func (h *rankHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
