package watch

import (
	"fmt"
	"testing"
)

func TestEntryNoticesEveryKindOfChange(t *testing.T) {
	f := newFixture(t)
	p := f.watch("f", Entry)
	for _, script := range []string{
		"echo >f", "echo >>f", ": >f", "chmod 600 f", "touch f", "mv f g", "mv g f", "rm f",
		"mkdir f", "chmod 700 f", "rmdir f", "ln -s x f", "rm f", "mkfifo f",
	} {
		f.after(script).expect(p)
	}
	f.expectEmpty()
}

func TestEntryIgnoresWhatIsAround(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir d; touch target; ln -s target link")
	dir, link := f.watch("d", Entry), f.watch("link", Entry)
	f.after("touch other d/inside; echo >target; chmod 711 .; cat link").expectNothing(dir).expectNothing(link)
}

func TestAnEditorRenamesOverAFileThreeTimes(t *testing.T) {
	f := newFixture(t)
	f.sh("touch f")
	p := f.watch("f", Entry)
	for range 3 {
		f.after("echo >f.tmp; mv f.tmp f").expect(p)
	}
	f.after("true").expectNothing(p)
}

func TestKubernetesSwapsItsDataLink(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p ..0/sub; touch ..0/key; ln -s ..0 ..data; ln -s ..data/key ..data/sub .")
	key, volume, sub := f.watch("key", Target), f.watch(".", Children), f.watch("sub", Children)
	for i := 1; i <= 3; i++ {
		f.after(fmt.Sprintf("mkdir -p ..%d/sub; touch ..%[1]d/key; ln -s ..%[1]d ..tmp", i)).expectNothing(key)
		f.after("mv -T ..tmp ..data").expect(key).expect(volume, "..data").expect(sub)
		f.after(fmt.Sprintf("rm -r ..%d", i-1)).expectNothing(key).expectNothing(sub)
		f.after("echo >key; touch sub/new").expect(key).expect(sub, "sub/new")
	}
	f.expectEmpty()
}

func TestAncestorsComeAndGo(t *testing.T) {
	for _, scope := range []Scope{Entry, Target, Children, Tree} {
		f := newFixture(t)
		p := f.watch("a/b/c/f", scope)
		for _, script := range []string{
			"mkdir -p a/b/c; touch a/b/c/f",
			"rm -r a; mkdir -p a/b/c",
			"mv a away; mv away a",
			"mv a/b/c a/c; mkdir a/b/c",
			"rm -r a/b; touch a/b; rm a/b; mkdir -p a/b/c",
			"mv a old; mkdir -p a/b/c",
		} {
			f.after(script).expect(p)
			f.after("echo >>a/b/c/f").expect(p)
		}
		f.after("echo >>old/b/c/f").expectNothing(p)
		f.after("mv a away").expect(p)
		f.after("mv away a").expect(p)
		f.expectEmpty()
	}
}

func TestAParentLinkIsRepointed(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir one two; ln -s one current")
	p, direct := f.watch("current/f", Entry), f.watch("one/f", Entry)
	f.after("touch one/f").expect(p).expect(direct)
	f.after(`ln -sfn "$PWD/two/" current`).expect(p).expectNothing(direct)
	f.after("touch one/f").expectNothing(p).expect(direct)
	f.after("touch two/f").expect(p)
	f.expectEmpty()
}

func TestTargetFollowsEveryLink(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p a b/via deep/er; ln -s ../b/second a/first; ln -s via/../f b/second")
	p := f.watch("a/first", Target)
	f.after("touch b/f").expect(p)
	f.after("chmod 700 a b/via").expectNothing(p)
	f.after("rmdir b/via; ln -s ../deep/er b/via").expect(p)
	f.after("touch deep/f").expect(p)
	f.after("ln -sf g b/second").expect(p)
	f.after("touch b/g").expect(p)
	f.expectEmpty()
}

func TestALinkLoopIsMended(t *testing.T) {
	f := newFixture(t)
	f.sh("ln -s b a; ln -s a b")
	end, through := f.watch("a", Tree), f.watch("a/f", Entry)
	f.after("rm b; mkdir b").expect(end).expect(through)
	f.after("touch b/f").expect(end, "a/f").expect(through)
	f.expectEmpty()
}

func TestChildrenStopsAtDirectEntries(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p d/sub; ln -s d link")
	p := f.watch("link", Children)
	f.watch("d/sub/deep", Entry)
	f.after("touch d/f").expect(p, "link/f")
	f.after("mv d/f d/g").expect(p, "link/f", "link/g")
	f.after("chmod 700 d/sub").expect(p, "link/sub")
	f.after("chmod 700 d").expect(p)
	f.after("touch d/sub/deep").expectNothing(p)
}

func TestTreeGrowsAndShrinks(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p t/old outside/in; ln -s ../outside t/link")
	p := f.watch("t", Tree)
	f.after("touch t/old/f").expect(p, "t/old/f")
	f.after("mkdir -p t/a/b/c; touch t/a/b/c/f").expect(p, "t/a", "t/a/b/c/f")
	f.after("mv t/a t/z").expect(p, "t/a", "t/z")
	f.after("echo >t/z/b/c/f").expect(p, "t/z/b/c/f")
	f.after("touch outside/in/f").expectNothing(p)
	f.after("mv outside t/moved").expect(p, "t/moved/in/f")
	f.after("mv t/z gone").expect(p, "t/z")
	f.after("echo >gone/b/c/f").expectNothing(p)
	if got := f.kernelWatches(); got != 5 {
		t.Errorf("%d kernel watches, want ., t, old, moved and in", got)
	}
	f.expectEmpty()
}

func TestOverlappingWatchesCloseIndependently(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p t/a/b/c")
	outer, inner := f.watch("t", Tree), f.watch("t/a", Tree)
	first, second := f.watch("t/a/b/f", Entry), f.watch("t/a/b/f", Entry)
	outer.Close()
	first.Close()
	f.after("touch t/a/b/f t/a/b/c/f").expect(inner, "t/a/b/c/f").expect(second).expectNothing(outer).expectNothing(first)
	inner.Close()
	f.after("rm t/a/b/f").expect(second)
	f.expectEmpty()
}

func TestAHardLinkedFileIsWrittenByItsOtherName(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir a b c; touch a/f; ln a/f b/f; ln a/f c/f")
	a, b := f.watch("a/f", Entry), f.watch("b/f", Entry)
	f.after("echo >c/f").expect(a).expect(b)
	f.after("mv c/f c/g")
	f.after("echo >c/g").expect(a).expect(b)
	f.after("touch a/new; mv a/new a/f").expect(a)
	f.after("echo >c/g").expect(b).expectNothing(a)
	f.expectEmpty()
}
