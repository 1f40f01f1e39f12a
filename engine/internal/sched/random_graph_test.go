package sched

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

func (w *world) build() {
	for range w.random.IntN(4) {
		w.insert(len(w.things), Spec{Stage: pick(w, Early, Earliest), RetryDelay: time.Second, Retries: w.random.IntN(2)})
	}
	for range 2 + w.random.IntN(9) {
		end := len(w.things)
		switch w.random.IntN(10) {
		case 0, 1:
			w.insert(end, Spec{Role: Join, Stage: pick(w, Normal, Earliest)})
		case 2, 3:
			w.addGate()
		case 4:
			w.insert(end, Spec{Placeholder: true, RetryDelay: time.Second})
		default:
			w.insert(end, w.workSpec())
		}
	}
}

func (w *world) workSpec() Spec {
	return Spec{
		Lane:        pick(w, Quick, Quick, Slow),
		Skip:        w.oneIn(12),
		Retries:     pick(w, 0, 0, 2),
		RetryDelay:  time.Second,
		MinInterval: pick(w, 0, 0, 0, 3*time.Second),
		Poll:        pick(w, 0, 0, 0, time.Minute),
		Slots:       pick(w, nil, nil, []Slot{{"one", 1}}, []Slot{{"two", 2}}, []Slot{{"one", 1}, {"two", 2}}, []Slot{{"two", 2}, {"one", 1}}),
	}
}

func (w *world) newName() string {
	w.names++
	return fmt.Sprint("v", w.names)
}

// insert adds a thing with random edges from those before it.
func (w *world) insert(at int, spec Spec) *thing {
	spec.Key = w.newName()
	t := &thing{owed: map[*thing]int{}, pledged: map[*thing]int{}}
	w.revive(t, spec.Key, spec)
	for _, parent := range w.things[:at] {
		if w.oneIn(3) {
			t.in = append(t.in, link{parent, pick(w, Orders, Refreshes, Refreshes)})
		}
	}
	w.things = slices.Insert(w.things, at, t)
	return t
}

// revive gives a thing a new vertex, as a new process would.
func (w *world) revive(t *thing, name string, spec Spec) {
	*t = thing{vertex: w.newVertex(name, spec), in: t.in, asked: spec.Role == Work, unverified: t.unverified, owed: t.owed, pledged: t.pledged}
}

func (w *world) addGate() {
	var members []link
	for range 1 + w.random.IntN(3) {
		members = append(members, link{w.insert(len(w.things), w.workSpec()), Verifies})
	}
	w.insert(len(w.things), Spec{Role: Gate, Lane: Slow}).in = members
}

func (w *world) rewire() {
	var vertices []*Vertex
	var edges []Edge
	for _, t := range w.things {
		vertices = append(vertices, t.vertex)
		w.logf("> vertex %s %v", t.name(), *t.spec())
		for _, l := range t.in {
			edges = append(edges, Edge{l.from.vertex, t.vertex, l.EdgeType})
			w.logf(">   %s %s", []string{"after", "hears", "verifies"}[l.EdgeType], l.from.name())
		}
	}
	maps.DeleteFunc(w.timers, func(v *Vertex, _ time.Time) bool { return !slices.Contains(vertices, v) })
	w.Rewire(vertices, edges)
}

func (w *world) upsetAny() {
	w.upset = true
	at := w.random.IntN(len(w.things))
	switch t := w.things[at]; {
	case w.oneIn(4):
		w.restart()
	case t.spec().Placeholder:
		w.resolve(t)
	case w.oneIn(3):
		w.addBefore(at)
	case w.oneIn(2) && len(w.things) > 1:
		w.remove(t)
	default:
		w.rename(t)
	}
}

func (w *world) restart() {
	w.logf("> crash")
	w.crash()
	w.jobs = nil
	for _, t := range w.things {
		w.revive(t, t.name(), *t.spec())
	}
	w.rewire()
}

func (w *world) addBefore(at int) {
	added := w.insert(at, w.workSpec())
	if child := w.things[at+1]; child.spec().Role != Gate {
		child.in = append(child.in, link{added, pick(w, Orders, Refreshes)})
	}
	w.rewire()
}

func (w *world) remove(gone *thing) {
	w.things = slices.DeleteFunc(w.things, func(t *thing) bool { return t == gone })
	for _, t := range w.things {
		t.in = slices.DeleteFunc(t.in, func(l link) bool { return l.from == gone })
	}
	w.forgive(func(listener, source *thing) bool { return !listener.hears(source) })
	for _, l := range gone.in {
		if l.EdgeType == Verifies && l.from.unverified {
			w.owe(l.from)
		}
	}
	w.rewire()
}

// rename keeps the key, so that the new vertex has to wait for the old one's job.
func (w *world) rename(t *thing) {
	pending := w.saved[t.name()]
	w.logf("> rename %s", t.name())
	if t.spec().Role == Work {
		name := w.newName()
		w.revive(t, name, *t.spec())
		t.vertex.Inherit(pending)
		w.saved[name] = pending
	}
	w.rewire()
}

// resolve replaces a placeholder by an instance that has its edges, and is owed
// all that the placeholder was.
func (w *world) resolve(t *thing) {
	w.logf("> resolve %s", t.name())
	spec := w.workSpec()
	spec.Key = w.newName()
	w.revive(t, spec.Key, spec)
	w.rewire()
}
