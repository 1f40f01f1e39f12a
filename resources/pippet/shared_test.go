package pippet

import (
	"os"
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

func TestPurgeSparesWhatOthersManage(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.write("code/modules/site/manifests/init.pp", `class site {
		file { ['DIR/by-pippet/class', 'DIR/by-directory/class']: content => 'kept' }
		exec { '/bin/false': creates => 'DIR/by-pippet/deep/made' }
	}`)
	kept := []string{"by-pippet/class", "by-directory/class", "by-pippet/deep/made", "by-pippet/tree/brought", "by-pippet/linked", "source/brought"}
	strays := []string{"by-pippet/stray", "by-pippet/deep/stray", "by-directory/stray"}
	for _, name := range append(strays, kept...) {
		h.write(name, "kept")
	}
	h.check(os.Symlink("by-pippet", h.Path("link")) == nil, "there is no link")
	purges := block("purge", "file", h.Path("by-pippet"), `{ ensure = "directory", recurse = true, purge = true, force = true }`) + `
		resource "directory" "purge" {
		  path  = "DIR/by-directory"
		  purge = true
		}
		resource "directory" "tree" {
		  path   = "DIR/by-pippet/tree"
		  source = "DIR/source"
		}
		resource "file" "linked" {
		  path    = "DIR/link/linked"
		  content = "kept"
		}`
	h.program(purges, block("site", "class", "misspelt", "{}"))
	h.check(h.do(agent.Apply).Changed == 0, "it purged without knowing the class")
	h.expect("warning directory.purge", "until it is known what pippet.site manages")

	h.program(purges, block("site", "class", "site", "{}"))
	summary := h.do(agent.Apply)
	h.check(summary.Changed == 2 && summary.Failed == 0, "got %+v", summary)
	for _, name := range kept {
		h.holds(name, "kept")
	}
	for _, name := range strays {
		h.holds(name, "")
	}
}
