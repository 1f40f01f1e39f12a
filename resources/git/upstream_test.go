package git_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tend/tend/resources/git"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

var seeds = flag.Uint64("seeds", 1, "how many random series of upstream events to try")

// prelude has the helpers of the scripts. The repositories lib and other can be
// submodules of origin, and deep of lib.
const prelude = `
	export GIT_CONFIG_GLOBAL=/dev/null GIT_ALLOW_PROTOCOL=file
	export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com
	commit() { git commit -q --allow-empty -m "change $n" "$@"; }
	put() { git update-index --add --replace --cacheinfo 100644 $(printf "$2" | git hash-object -w --stdin) "$1"; }
	modules() { git show :.gitmodules >.gitmodules 2>/dev/null || :; git config -f .gitmodules "$@" 2>/dev/null || :; git add .gitmodules; }
	drop() { git ls-files -z -- "$1" | git update-index -z --force-remove --stdin; }
	link() {
		modules "submodule.$1.path" "$2"; modules "submodule.$1.url" "../$3"; drop "$2"
		git update-index --add --replace --cacheinfo 160000 $(git -C "../$3" rev-parse HEAD) "$2"
	}
	unlink() { drop vendor; drop moved; modules --remove-section submodule.lib; modules --remove-section submodule.a/b; }
	advance() { (cd "../$1"; put "f$1" "$n\n"; commit $2; git tag "keep$n"); }
`

const makeUpstream = `
	for repository in deep other lib origin; do (
		git init -q -b main $repository; cd $repository
		put "f$repository" 'one\n'; put 'dir/é "x".txt' 'a\n$Id$\n'; commit; git tag -am v1 v1
	) done
`

// events run in origin, and change only its index and refs. $n is new each time.
var events = []string{
	`put f "$n\n"; commit`,
	`put f "$n\n"; commit --amend`,
	`put f "$n\n"; git update-index --chmod=+x f 2>/dev/null || :; commit; git tag -fam v1 v1`,
	`commit; git tag "t$n"; git tag -d $(git tag -l 't*' | head -1); git tag -f light`,
	`git checkout -q --orphan "b$n"; commit`,
	`put crlf.txt "$n\r\n"; put mixed.txt "$n\r\nb\n"; commit`,
	`put .gitattributes '* text eol=lf\n'; put crlf.txt "$n\r\n"; commit`,
	`put .gitattributes '*.txt text eol=crlf ident\n'; put mixed.txt "$n\r\nb\n"; commit`,
	`drop .gitattributes; put dir/.gitattributes '* eol=crlf\n'; commit`,
	`drop dir/.gitattributes; drop .gitattributes; commit`,
	`unlink; advance lib; link lib vendor/lib lib; commit`,
	`unlink; advance lib --amend; link lib vendor/lib lib; commit`,
	`unlink; advance deep; (cd ../lib; link deep nested deep); advance lib; link lib vendor/lib lib; commit`,
	`unlink; (cd ../lib; drop nested); advance lib; link lib vendor/lib lib; commit`,
	`unlink; advance other; link lib vendor/lib other; commit`,
	`unlink; link lib moved lib; commit`,
	`unlink; link a/b vendor/lib lib; commit`,
	`unlink; put vendor/lib/flib "vendored $n\n"; commit`,
	`unlink; put vendor/lib "a file $n\n"; commit`,
	`unlink; commit`,
}

type upstream struct {
	*conformance.Operator
	changes int
}

func newUpstream(t *testing.T) *upstream {
	conformance.Need(t, "git basename sed uname cat cut grep head ln ls mkdir rm tee touch") // git submodule is a script, and runs some
	t.Parallel()
	u := &upstream{Operator: conformance.Operate(t, git.Kinds)}
	u.Sh(prelude + makeUpstream)
	return u
}

func (u *upstream) run(dir, script string) {
	u.Helper()
	u.changes++
	u.Sh(fmt.Sprintf("%s n=%d; cd %s; %s", prelude, u.changes, dir, script))
}

func (u *upstream) declare(arguments ...string) *conformance.Operator {
	return u.Write("resource \"git\" \"app\" {\nurl = \"origin\"\npath = \"app\"\n" + strings.Join(arguments, "\n") + "\n}\n")
}

func (u *upstream) files(dir string) map[string]string {
	tree := conformance.Tree(filepath.Join(u.Path, dir))
	maps.DeleteFunc(tree, func(name, _ string) bool { return slices.Contains(strings.Split(name, "/"), ".git") })
	return tree
}

// expectFresh compares the checkout with a new clone, and wants the next apply to be quiet.
func (u *upstream) expectFresh(ref string) {
	u.Helper()
	u.run(".", "rm -rf fresh; git clone -q -n origin fresh; cd fresh; git checkout -q "+ref+"; git submodule -q update --init --recursive")
	got, want := u.files("app"), u.files("fresh")
	if !maps.Equal(got, want) {
		u.Fatalf("the checkout has\n%q\nand a fresh clone\n%q", got, want)
	}
	const describe = "; git rev-parse HEAD; git show-ref --tags; git submodule status --recursive | cut -d'(' -f1"
	u.Expect("cd "+u.Path+"/app"+describe, u.Says("cd "+u.Path+"/fresh"+describe))
	u.Apply()
}

func TestCheckoutIsAFreshCloneAfterAnyUpstreamEvents(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			u := newUpstream(t)
			random := rand.New(rand.NewPCG(seed, 0))
			for _, i := range random.Perm(len(events)) {
				force := fmt.Sprint("force = ", random.IntN(2) == 1)
				t.Log(force, events[i])
				u.run("origin", events[i])
				u.declare(force).Apply("changed git.app")
				u.expectFresh("HEAD")
			}
			u.Revert("reverted git.app")
			u.Sh("test ! -e app")
		})
	}
}

func TestRefThatIsATag(t *testing.T) {
	u := newUpstream(t)
	id := u.Says("git -C " + u.Path + "/origin rev-parse v1")
	u.run("origin", "put f two; commit")
	for _, ref := range []string{id, id[:10], "v1"} {
		u.Sh("rm -rf app")
		u.declare(fmt.Sprintf("ref = %q", ref)).Apply("changed git.app")
		u.expectFresh("v1")
	}
	u.run("app", "git tag mine; git tag taken")
	u.run("origin", "git tag -fam again v1; git tag taken")
	u.Apply("changed git.app")
	u.Expect("cd "+u.Path+"/app; git describe; git tag --points-at HEAD^", "v1\nmine\ntaken")
}

func TestLocalWorkInASubmoduleIsKept(t *testing.T) {
	u := newUpstream(t)
	u.run("origin", "link lib vendor/lib lib; commit")
	u.declare().Apply("changed git.app")
	u.run("app/vendor/lib", "echo mine >flib")
	u.Apply()
	u.run("origin", "unlink; commit")
	u.Apply("failed git.app .*local changes to flib in the submodule vendor/lib")
	u.run("app/vendor/lib", "commit -a")
	u.Apply("failed git.app .*a local commit that no branch holds")
	u.run("app/vendor/lib", "git branch mine; echo mine >notes")
	u.Apply("changed git.app")
	u.Expect("ls -A "+u.Path+"/app/vendor/lib", "notes")
	u.run("origin", "link lib vendor/lib lib; commit")
	u.Apply("failed git.app .*holds other files")
	u.Sh("rm app/vendor/lib/notes")
	u.Apply("changed git.app")
	u.Revert("reverted git.app", "warning git.app .*the local commit")
}

func TestDriftInASubmoduleIsRepaired(t *testing.T) {
	u := newUpstream(t)
	u.run("origin", "advance lib; link lib vendor/lib lib; commit")
	u.declare("submodules = false").Apply("changed git.app")
	u.Expect("ls -A "+u.Path+"/app/vendor/lib", "")
	for _, drift := range [][2]string{{"false", ":"}, {"false", "git -C vendor/lib checkout -q HEAD^"}, {"false", "rm -r vendor"}, {"true", "echo x >vendor/lib/flib"}} {
		u.run("app", drift[1])
		u.declare("force = " + drift[0]).Apply("changed git.app .* vendor/lib:")
		u.expectFresh("HEAD")
	}
}

func TestFailedMoveChangesNoFile(t *testing.T) {
	u := newUpstream(t)
	u.run("origin", `link lib vendor/lib lib; put .gitattributes '* text\n'; put crlf 'a\r\n'; commit`)
	u.declare().Apply("changed git.app")
	u.Sh("echo mine >app/new; touch app/crlf")
	before := u.files("app")
	for _, failure := range [][2]string{
		{"put f two; link gone gone other; modules submodule.gone.url ../missing; commit", `submodule "gone": .*does not appear to be a git repository`},
		{"drop gone; unlink; put new theirs; put crlf b; commit", "would be overwritten"},
	} {
		u.run("origin", failure[0])
		u.Apply("failed git.app .*" + failure[1])
		if !maps.Equal(before, u.files("app")) {
			t.Fatalf("%q became %q", before, u.files("app"))
		}
	}
}

func TestRevertReturnsTheSubmodulesOfAClone(t *testing.T) {
	for _, option := range []string{"--recurse-submodules", ""} {
		t.Run(option, func(t *testing.T) {
			u := newUpstream(t)
			u.run("origin", "link lib vendor/lib lib; commit; git clone -q "+option+` "$PWD" ../app`)
			before := u.files("app")
			u.run("origin", "advance lib; link lib vendor/lib lib; link other other other; commit")
			u.declare().Apply("changed git.app")
			u.Revert("reverted git.app")
			if !maps.Equal(before, u.files("app")) {
				t.Errorf("%q became %q", before, u.files("app"))
			}
		})
	}
}

func TestBadGitmodules(t *testing.T) {
	u := newUpstream(t)
	u.run("origin", "link ../outside lib lib; commit")
	u.declare().Apply("failed git.app .*a name or path that git would refuse")
	u.Sh("test ! -e app")
	u.declare("submodules = false").Apply("changed git.app")
	u.declare().Apply("failed git.app .*git would refuse")
	u.run("origin", "drop .gitmodules; drop lib; commit")
	u.Apply("changed git.app")
}

func TestSubmodulesOfAnotherUser(t *testing.T) {
	sandbox.Run(t, sandbox.Host{Needs: []string{"git"}}, func() {
		o := conformance.Operate(t, git.Kinds)
		o.Sh(prelude + "mkdir /run/up; cd /run/up;" + makeUpstream + "cd origin; link lib vendor/lib lib; commit; chown -R nobody ..")
		o.Write("resource \"git\" \"app\" {\nurl = \"/run/up/origin\"\npath = \"/run/app\"\nuser = \"nobody\"\n}").Apply("changed git.app")
		o.Sh(`test -f /run/app/vendor/lib/flib; test -z "$(find /run/app ! -user nobody)"; chown daemon /run/app/vendor`)
		o.Apply("failed git.app /run/app/vendor belongs to user")
		o.Sh("chown nobody /run/app/vendor")
		o.Revert("reverted git.app")
		o.Sh("test ! -e /run/app")
	})
}

func TestSubmoduleThatAnotherResourceManages(t *testing.T) {
	u := newUpstream(t)
	u.run("origin", "link lib lib lib; commit; advance lib")
	u.declare("force = true", "}", `resource "git" "lib" {`, `url = "lib"`, `path = "app/lib"`).Apply("changed git.app", "changed git.lib")
	u.Apply()
	u.Expect("cat "+u.Path+"/app/lib/flib", "1")
}

func TestSubmodulesOverHTTP(t *testing.T) {
	u := newUpstream(t)
	program, _ := exec.LookPath("git") // newUpstream has found it
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + u.Path}}
	serve := func(isOwn bool) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			if password != "secret" {
				w.Header().Set("WWW-Authenticate", "Basic")
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			if !isOwn {
				t.Error("the password went to another server")
			}
			backend.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	u.run("origin", "link lib lib lib; commit")
	u.Write(fmt.Sprintf("resource \"git\" \"app\" {\nurl = %q\npath = \"app\"\n}", strings.Replace(serve(true), "//", "//u:secret@", 1)+"/origin"))
	u.Apply("changed git.app")
	u.Sh("test -f app/lib/flib; ! grep -r secret app")
	for url, problem := range map[string]string{serve(false) + "/other": "could not read Username", u.Path + "/other": "cannot have a submodule on this host"} {
		u.run("origin", "link other other other; modules submodule.other.url "+url+"; commit")
		u.Apply("failed git.app .*" + problem)
	}
}
