package terminal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"github.com/tend/tend/engine/resource"
)

func diffOf(before, after string) string {
	var w buffer
	w.textDiff(&resource.Diff{Before: before, After: after, Text: true})
	return strings.ReplaceAll("\n"+string(w.buf), "\n"+diffIndent, "\n")[1:]
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

func TestLineEndingsAreVisible(t *testing.T) {
	same(t, diffOf("a\r\nb", "a\nb\n"), `
@@ -1,2 +1,2 @@
-a\r
-b
\ No newline at end of file
+a
+b
`)
}

func TestSmallChangeInALargeText(t *testing.T) {
	before := numbered("%d\n", 200_000)
	same(t, diffOf(before, strings.Replace(before, "\n5000\n", "\nnew\n", 1)), `
@@ -4997,7 +4997,7 @@
 4997
 4998
 4999
-5000
+new
 5001
 5002
 5003
`)
}

func TestDiffsAreBounded(t *testing.T) {
	same(t, diffOf("", numbered("%d\n", 205)), numbered("+%d\n", 200)+"... and 5 more lines\n")
	same(t, diffOf("x"+strings.Repeat("é", 600)+"\n", ""), "-x"+strings.Repeat("é", 499)+"...\n")
	same(t, diffOf(strings.Repeat("a\n", 200_000), "b\n"), "too large to compare: 400000 -> 2 bytes\n")
}

func TestTrimmingKeepsEveryDifference(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab\n\n")), 0, 30, -1)
	rapid.Check(t, func(t *rapid.T) {
		head, tail := text.Draw(t, "head"), text.Draw(t, "tail")
		before, after := head+text.Draw(t, "before")+tail, head+text.Draw(t, "after")+tail
		excerpt := resource.Diff{Before: before, After: after, Text: true}.Excerpt()
		a, b, skipped := excerpt.Before, excerpt.After, excerpt.Skipped
		start := len(strings.Join(strings.SplitAfter(before, "\n")[:skipped], ""))
		got, err := udiff.Apply(before, []udiff.Edit{{Start: start, End: start + len(a), New: b}})
		if err != nil || got != after {
			t.Fatalf("got %q, %v; want %q", got, err, after)
		}
	})
}
