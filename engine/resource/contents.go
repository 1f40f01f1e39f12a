package resource

// Contents is what the [Container] resources manage.
type Contents struct {
	// isTree has all of the things.
	isTree  map[Thing]bool
	parents map[Thing]bool
	// Uncertain says that a container could not tell, and so may manage anything.
	Uncertain bool
}

// Has reports whether a thing is managed, or lies in a tree that is.
func (c *Contents) Has(thing Thing) bool {
	_, found := c.isTree[thing]
	for dir, more := thing.Parent(); more && !found; dir, more = dir.Parent() {
		found = c.isTree[dir]
	}
	return found || c.Uncertain
}

// HasBelow reports whether something in a directory is managed.
func (c *Contents) HasBelow(dir Thing) bool { return c.parents[dir] }

// Add takes in what one container manages.
func (c *Contents) Add(claims []Claim) {
	if c.isTree == nil {
		c.isTree, c.parents = map[Thing]bool{}, map[Thing]bool{}
	}
	for _, claim := range claims {
		c.isTree[claim.Thing] = c.isTree[claim.Thing] || claim.Part == PartTree
		for dir, more := claim.Parent(); more; dir, more = dir.Parent() {
			c.parents[dir] = true
		}
	}
}
