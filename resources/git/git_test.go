package git_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/git"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

const makeOrigin = `
	umask 022; git init -q origin; cd origin; mkdir sub
	for text in one two; do
		printf $text > sub/f; git add .; git -c user.name=t -c user.email=t@example.com commit -qm $text
	done`

func TestConformance(t *testing.T) {
	conformance.Need(t, "git mkdir")
	for force, drift := range map[string]string{"false": "git -C host/made/app checkout -q HEAD^", "true": "printf edited > host/made/app/sub/f"} {
		t.Run("force="+force, func(t *testing.T) {
			dir := conformance.Program(t, `
				resource "git" "app" {
				  url   = "origin"
				  path  = "host/made/app"
				  force = `+force+`
				}`)
			conformance.Shell(t, dir, "mkdir host;"+makeOrigin)
			conformance.Check(t, "git", conformance.Case{
				Options: agent.Options{Path: dir, Kinds: git.Kinds()},
				Look: func() map[string]string {
					tree := conformance.Tree(filepath.Join(dir, "host"))
					maps.DeleteFunc(tree, func(name, _ string) bool { return strings.Contains(name, ".git/") })
					return tree
				},
				Converged: map[string]string{"made": "755 ", "made/app": "755 ", "made/app/.git": "7.. ", "made/app/sub": "7.. ", "made/app/sub/f": "6.. two"},
				Drift:     func() { conformance.Shell(t, dir, drift) },
			})
		})
	}
}

func TestCheckoutOfAnotherUser(t *testing.T) {
	sandbox.Run(t, sandbox.Host{Needs: []string{"git"}}, func() {
		dir := conformance.Program(t, `
			resource "git" "app" {
			  url  = "/run/origin"
			  path = "/run/srv/app"
			  user = "nobody"
			}`)
		conformance.Shell(t, "/run", makeOrigin+"; chown -R nobody .")
		options := agent.Options{Path: dir, StateDir: t.TempDir(), Kinds: git.Kinds(), Emit: func(e event.Event) { t.Log(e.Type, e.Message) }}
		if _, err := agent.Apply(t.Context(), options); err != nil {
			t.Fatal(err)
		}
		conformance.Shell(t, "/run/srv", `test -f app/sub/f -a -O .; test -z "$(find app ! -user nobody)"`)
		if _, err := agent.Revert(t.Context(), options); err != nil {
			t.Fatal(err)
		}
		conformance.Shell(t, "/run", "test ! -e srv")
	})
}

func withOrigin(t *testing.T, test func(o *conformance.Operator)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"git"}}, func() {
		conformance.Shell(t, "/run", makeOrigin)
		test(conformance.Operate(t, git.Kinds))
	})
}

func programAt(path string, arguments ...string) string {
	return "resource \"git\" \"app\" {\nurl = \"/run/origin\"\npath = \"" + path + "\"\n" + strings.Join(arguments, "\n") + "\n}\n"
}

func TestRepositoryWithoutOriginIsNotTakenOver(t *testing.T) {
	withOrigin(t, func(o *conformance.Operator) {
		o.Sh("git init -q /run/app; cd /run/app; echo mine >notes; git add .; git -c user.name=t -c user.email=t@example.com commit -qm mine")
		o.Write(programAt("/run/app")).Apply("failed git.app .*a repository of its own")
		o.Expect("ls /run/app", "notes")
		o.Write(programAt("/run/app", "force = true")).Apply("changed git.app")
		o.Revert("reverted git.app")
		o.Expect("ls /run/app", "notes")
	})
}

func TestRevertKeepsEditsThatGitOverlooks(t *testing.T) {
	withOrigin(t, func(o *conformance.Operator) {
		o.Write(programAt("/run/app")).Apply("changed git.app")
		o.Sh("cd /run/app; git update-index --assume-unchanged sub/f; echo mine >sub/f")
		o.Revert("reverted git.app", "warning git.app .*sub/f")
		o.Expect("cat /run/app/sub/f", "mine")
	})
}

func TestAnotherUserCannotSteerTheCheckout(t *testing.T) {
	withOrigin(t, func(o *conformance.Operator) {
		o.Sh("mkdir /run/home /run/private; ln -s /run/private /run/home/src; chown -hR nobody /run/home")
		o.Write(programAt("/run/home/src/app", `user = "nobody"`)).Apply("failed git.app .*not followed")
		o.Expect("ls -A /run/private", "")
		o.Sh("git clone -q /run/origin /run/app; chown nobody /run/app")
		o.Write(programAt("/run/app")).Apply("failed git.app /run/app belongs to user", "unmanaged")
	})
}

func TestRecursiveAttributesOverACheckout(t *testing.T) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"git"}}, func() {
		conformance.Shell(t, "/run", makeOrigin+"; git tag old HEAD^; chown -R nobody .")
		o := conformance.Operate(t, func() []*resource.Kind { return append(git.Kinds(), file.Kinds()...) })
		const directory = `
			resource "directory" "app" {
			  path    = "/run/app"
			  owner   = "nobody"
			  group   = "daemon"
			  mode    = "0750"
			  recurse = true
			}`
		o.Write(programAt("/run/app", `ref = "old"`)+directory).Apply("changed directory.app", "changed git.app")
		o.Apply()
		o.Write(programAt("/run/app") + directory).Apply("changed git.app")
		o.Apply()
		o.Expect("cd /run/app; echo $(cat sub/f; stat -c :%U:%G:%a sub sub/f)", "two:nobody:daemon:750 :nobody:daemon:750")
		o.Revert("reverted git.app", "reverted directory.app")
		o.Sh("test ! -e /run/app")
	})
}
