package watch

import "os"

// explore watches dir and every directory below it, and passes each entry it
// meets to found. It stops where there are no events: polling covers all below.
func (w *Watcher) explore(dir *node, found func(entry)) {
	w.open(dir)
	if w.unwatched[dir] != nil {
		return
	}
	listing, err := ask(w.kernel.remotes, dir.open.path, os.ReadDir)
	if err != nil {
		w.unwatched[dir] = causeOf(err)
		return
	}
	for _, item := range listing {
		found(entry{dir, item.Name()})
		if item.IsDir() {
			w.exploreEntry(entry{dir, item.Name()}, found)
		}
	}
}

func (w *Watcher) exploreEntry(e entry, found func(entry)) {
	if n := w.child(e.parent, e.name); n.kind == directory {
		w.explore(n, found)
	} else {
		w.pruneNode(n)
	}
}

// discover extends the trees that cover e, in case it is a new directory. What
// is already inside raised no event, so it is announced here.
func (w *Watcher) discover(e entry) {
	if e.parent.dropped || !e.parent.inTree() {
		return
	}
	w.exploreEntry(e, w.announce)
	for above := e.parent; above != nil; above = above.parent {
		for _, h := range above.open.listers {
			w.pollIfUnwatched(h)
		}
	}
}
