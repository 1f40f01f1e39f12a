package pippet

import (
	"testing"

	"github.com/tend/tend/agent"
)

func TestLikeBlocksAreRevertedOnce(t *testing.T) {
	h := newHost(t)
	h.options.Prune = true
	like := func(name string) string {
		return block(name, "exec", "it", `{ command = "/bin/echo do >>DIR/log", creates = "DIR/log", provider = "shell" }`,
			`revert_params = { command = "/bin/echo undo >>DIR/log", provider = "shell" }`)
	}
	h.program(like("a"), like("b"), like("c"))
	h.do(agent.Apply)
	h.program(like("b"), like("c"))
	h.do(agent.Apply)
	h.holds("log", "do\n")
	h.do(agent.Revert)
	h.holds("log", "do\nundo\n")
}

func TestPlanNamesPaths(t *testing.T) {
	h := newHost(t)
	h.write("tree/stray", "")
	h.program(block("file", "file", "it", `{ path = "DIR/new", content = "x" }`),
		block("tree", "file", "DIR/tree/", `{ ensure = "directory", recurse = true, purge = true }`))
	h.do(agent.Plan)
	h.expect("planned pippet.file", "<DIR/new>")
	h.expect("planned pippet.tree", "<DIR/tree/stray>")
}
