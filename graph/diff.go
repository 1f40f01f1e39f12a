package graph

// Diff compares two sets of nodes by key. It returns the nodes of after that
// are new or not equal to their old selves, and the keys that are gone.
func Diff[T any, K comparable](before, after []T, key func(T) K, equal func(a, b T) bool) (changed []T, removed []K) {
	if len(before) == 0 {
		return after, nil
	}
	old := make(map[K]T, len(before))
	for _, node := range before {
		old[key(node)] = node
	}
	for _, node := range after {
		if was, ok := old[key(node)]; !ok || !equal(was, node) {
			changed = append(changed, node)
		}
		delete(old, key(node))
	}
	for _, node := range before {
		if _, gone := old[key(node)]; gone {
			removed = append(removed, key(node))
		}
	}
	return changed, removed
}
