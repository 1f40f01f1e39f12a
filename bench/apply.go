package main

// The sizes at scale 1.
const (
	mainSize  = 10_000
	shapeSize = 1_000
)

// Ten times the work may cost twelve times as much.
const (
	growth      = 10
	growthLimit = 12
)

// quickRepeats multiplies -repeats for runs so short that noise is most of them.
const quickRepeats = 3

// field returns the sites of some tools, followed by the floor's and the peers'.
func (b *bench) field(size int, tools ...tool) []*site {
	var sites []*site
	for _, t := range append(tools, floor) {
		sites = append(sites, b.site(t, size))
	}
	for _, p := range b.peers {
		if p.maxSize > 0 {
			sites = append(sites, b.site(p.tool, min(size, b.scaled(p.maxSize))))
		} else {
			sites = append(sites, b.site(p.tool, size))
		}
	}
	return sites
}

func (b *bench) fromNothing() {
	size := b.scaled(mainSize)
	title := label(size) + " from nothing"
	forms := []tool{counted, forEach, literal}
	r := b.race(title, b.repeats, (*site).timeFromNothing, b.field(size, forms...)...)
	for _, form := range forms {
		b.beatsCFEngine(title+": "+form.name, r.of(form, size), r.of(cfengine, size), 3)
	}
	b.costsAtMost(title+": "+counted.name, r.of(counted, size).median(), 1.5, "the floor", r.of(floor, size).median())
}

func (b *bench) converged() {
	size := b.scaled(mainSize)
	title := label(size) + " converged"
	r := b.race(title, b.repeats, (*site).timeConverged, b.field(size, counted, forEach, literal)...)
	b.beatsCFEngine(title+": "+counted.name, r.of(counted, size), r.of(cfengine, size), 10)
	b.beatsCFEngine(title+": "+forEach.name, r.of(forEach, size), r.of(cfengine, size), 10)
	b.beatsCFEngine(title+": "+literal.name, r.of(literal, size), r.of(cfengine, size), 3)
}

func (b *bench) oneFile() {
	const title = "W(1) converged"
	r := b.race(title, quickRepeats*b.repeats, (*site).timeConverged, b.field(1, literal)...)
	b.beatsCFEngine(title, r.of(literal, 1), r.of(cfengine, 1), 1)
}

func (b *bench) large() {
	b.scaling(counted, b.scaled(mainSize), "from nothing", (*site).timeFromNothing)
	b.scaling(counted, b.scaled(mainSize), "converged", (*site).timeConverged)
}

func scalingOf(t tool) func(*bench) {
	return func(b *bench) { b.scaling(t, b.scaled(shapeSize), "converged", (*site).timeConverged) }
}

func (b *bench) scaling(t tool, size int, state string, measure timer) {
	title := label(growth*size) + " " + state + ": " + t.name
	r := b.race(title, b.repeats, measure, b.site(t, size), b.site(t, growth*size))
	b.costsAtMost(title, r.of(t, growth*size).median(), growthLimit, label(size), r.of(t, size).median())
}

func (b *bench) modules() {
	size := b.scaled(shapeSize)
	title := thousands(size) + " module instances, converged"
	r := b.race(title, quickRepeats*b.repeats, (*site).timeConverged, b.site(flat, size), b.site(inModules, size))
	b.costsAtMost(title, r.of(inModules, size).median(), 2, "the same files, flat", r.of(flat, size).median())
}

// millionSize is the number of files that, with their directories, make a million
// resources: the most that a program may have.
const millionSize = 990_099

// million runs once in each state, since that takes minutes.
func (b *bench) million() {
	size := b.scaled(millionSize)
	ours, floors := b.site(counted, size), b.site(floor, size)
	b.table(thousands(size+ours.directories())+" resources", "State", "tend", "Peak memory", "Floor", "Ratio")
	compare := func(state string, measure timer) {
		elapsed, least := measure(ours), measure(floors)
		b.row(state, duration(elapsed), megabytes(ours.peak), duration(least), factor(ratio(elapsed, least)))
	}
	compare("from nothing", (*site).timeFromNothing)
	compare("converged", (*site).timeConverged)
}
