package main

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// debounce is how long an agent may wait for an editor to finish saving.
const debounce = 20 * time.Millisecond

// edited has a site of its own, since edits change what its tree should hold.
var edited = tendTool("literal blocks, edited", literalProgram)

func (b *bench) edit() {
	s := b.site(edited, b.scaled(shapeSize))
	var edits, parses times
	b.withAgents([]*site{s}, func([]*agent) {
		o := newObserver()
		defer o.close()
		for n := range quickRepeats * b.repeats {
			edit, parse := timeEdit(o, s, n)
			edits, parses = append(edits, edit), append(parses, parse)
			b.pause(turnPause)
		}
	})
	title := "One edit of " + thousands(s.size()) + " literal blocks reaches disk"
	b.table(title, "What", "Median", "Runs")
	b.row("from saving the program to the new file", duration(edits.median()), len(edits))
	b.row("hclsyntax's parse of the program", duration(parses.median()), len(parses))
	b.costsAtMost(title, edits.median(), 1, fmt.Sprintf("(%s + two parses)", debounce), debounce+2*parses.median())
}

// timeEdit changes one file's content in the program, which it saves as an editor does.
func timeEdit(o observer, s *site, n int) (edit, parse time.Duration) {
	const draft = "draft.hcl"
	i := n * driftStride % s.size()
	s.contents[i] = fmt.Sprintf("edit %d\n", n)
	text := literalProgram(s)
	s.write(draft, text)
	parse = timeParse([]byte(text))
	return o.timeReaction(s, i, func() error { return os.Rename(s.path(draft), s.path(programFile)) }), parse
}

func timeParse(text []byte) time.Duration {
	defer runtime.GC() // so that collecting the result takes no CPU from the agent
	started := time.Now()
	if _, diagnostics := hclsyntax.ParseConfig(text, programFile, hcl.InitialPos); diagnostics.HasErrors() {
		check(diagnostics)
	}
	return time.Since(started)
}
