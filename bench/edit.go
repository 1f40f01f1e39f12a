package main

import (
	"errors"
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

func (b *bench) edit() error {
	s := b.site(edited, b.scaled(shapeSize))
	var edits, parses times
	err := b.withAgents([]*site{s}, func([]*agent) error {
		return withObserver(func(o observer) error {
			for n := range quickRepeats * b.repeats {
				edit, parse, err := timeEdit(o, s, n)
				if err = errors.Join(err, b.pause(turnPause)); err != nil {
					return s.failure(err)
				}
				edits, parses = append(edits, edit), append(parses, parse)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	title := "One edit of " + thousands(s.size()) + " literal blocks reaches disk"
	b.table(title, "What", "Median", "Runs")
	b.row("from saving the program to the new file", duration(edits.median()), len(edits))
	b.row("hclsyntax's parse of the program", duration(parses.median()), len(parses))
	b.costsAtMost(title, edits.median(), 1, fmt.Sprintf("(%s + two parses)", debounce), debounce+2*parses.median())
	return nil
}

// timeEdit changes one file's content in the program, which it saves as an editor does.
func timeEdit(o observer, s *site, n int) (edit, parse time.Duration, err error) {
	const draft = "draft.hcl"
	i := n * driftStride % s.size()
	s.contents[i] = fmt.Sprintf("edit %d\n", n)
	text := literalBlocks(s, s.contentArgument)
	if err := s.write(draft, text); err != nil {
		return 0, 0, err
	}
	if parse, err = timeParse([]byte(text)); err != nil {
		return 0, 0, err
	}
	edit, err = o.timeReaction(s.tree, i, func() error { return os.Rename(s.path(draft), s.path(programFile)) })
	return edit, parse, err
}

func timeParse(text []byte) (time.Duration, error) {
	defer runtime.GC() // so that collecting the result takes no CPU from the agent
	started := time.Now()
	if _, diagnostics := hclsyntax.ParseConfig(text, programFile, hcl.InitialPos); diagnostics.HasErrors() {
		return 0, diagnostics
	}
	return time.Since(started), nil
}
