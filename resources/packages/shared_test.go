package packages_test

import (
	"fmt"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
)

func listing(label, names string) string {
	return fmt.Sprintf("resource \"package\" %q {\n  names = %s\n}\n", label, names)
}

func TestNameAndListHoldOnePackage(t *testing.T) {
	withRepository(t, []pkg{{Name: "curl", Control: "Depends: lib"}, {Name: "lib"}, {Name: "git"}, {Name: "jq"}}, func(o *operator) {
		single, tools, none := block("curl", ""), listing("tools", `["curl", "git"]`), listing("none", "[]")
		o.Prune = true
		o.Write(single).Apply("changed package.curl")
		o.Write(single + tools).Apply("changed package.tools version git")
		o.Write(tools).Apply()
		o.Write(single + tools).Apply()
		o.Write(single).Apply("reverted package.tools state git: 1.0 -> absent\n")
		o.Expect(list, "ii curl 1.0,ii lib 1.0")
		o.Write(none).Apply("reverted package.curl state curl")
		o.Expect(list, "")

		// A name moves to another list, and one is dropped from a list that others cover.
		o.Write(listing("a", `["curl", "git", "jq"]`)).Apply("changed package.a", "reverted package.none")
		o.Write(listing("a", `["curl"]`) + listing("b", `["git"]`) + single).Apply("reverted package.a state jq: 1.0 -> absent\n")
		o.Write(listing("b", `["git"]`) + single).Apply()
		o.Write(single).Apply("reverted package.b state git")
		o.Revert("reverted package.curl")
		o.Expect(list, "")
	})
}

func TestVersionAndHoldAreParts(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}, {Name: "app", Version: "1.5"}, {Name: "app", Version: "2.0"}}, func(o *operator) {
		plain, pinned := listing("plain", `["app"]`), block("app", `version = "1.5"`)
		held := listing("held", "[\"app\"]\nhold = true")
		o.Prune = true
		o.Write(plain + block("app", "version = \"1.5\"\ndepends_on = [package.plain]")).Apply("changed package.plain version app: absent -> 1.5")
		o.Revert("reverted", "reverted")
		o.Expect(list, "")

		o.Sh("apt-get -y install app=1.0")
		o.Write(plain+held+pinned).Apply("changed package.app version app: 1.0 -> 1.5", "changed package.held hold")
		o.Write(plain + held).Apply("reverted package.app version app: 1.5 -> 1.0\n")
		o.Expect(list, "hi app 1.0")
		o.Write(plain).Apply("reverted package.held hold app: true -> false\n")
		o.Revert("reverted package.plain there is nothing")
		o.Expect(list, "ii app 1.0")
	})
}

func TestDisplacedPackageReturnsWithTheLastHolder(t *testing.T) {
	available := []pkg{{Name: "old"}, {Name: "new", Control: "Conflicts: old\nProvides: mailer"}, {Name: "jq"}}
	withRepository(t, available, func(o *operator) {
		o.Prune = true
		o.Sh("apt-get update; apt-get -y install old")
		for _, name := range []string{"new", "mailer"} {
			o.Write(listing("a", `["new", "jq"]`)).Apply("changed package.a")
			o.Write(listing("a", `["new", "jq"]`) + block(name, "")).Apply()
			o.Write(block(name, "")).Apply("reverted package.a state jq: 1.0 -> absent\n")
			o.Expect(list, "ii new 1.0")
			o.Revert("reverted package." + name)
			o.Expect(list, "ii old 1.0")
		}
	})
}

func TestDisagreementsNameBothBlocks(t *testing.T) {
	for _, c := range [][3]string{
		{`state = "purged"`, "", "state"}, {`version = "1"`, `version = "2"`, "version"},
		{`version = "1"`, `state = "latest"`, "version"}, {"hold = true", `state = "latest"`, "hold"},
	} {
		o := conformance.Operate(t, kinds).Write(block("app", c[0]) + listing("all", "[\"app:all\", \"jq\"]\n"+c[1]))
		o.Plan(`error Both package.a.* and package.a.* "app", and they disagree about its ` + c[2])
	}
}

func TestDroppedNameLeavesAsABlockDoes(t *testing.T) {
	withRepository(t, []pkg{{Name: "curl"}, {Name: "git"}, {Name: "jq"}, {Name: "vim"}}, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install vim")
		o.Write(listing("a", `["curl", "git", "jq", "vim"]`)).Apply("changed package.a")
		o.Write(listing("a", `["curl", "git"]`)).Apply("unmanaged package.a .*dropped from its list --prune")
		o.Write(listing("a", `["curl", "git", "jq", "vim"]`)).Apply()
		o.Write(listing("a", `["curl", "git"]`)).Apply("unmanaged package.a")
		o.Prune = true
		o.Apply("reverted package.a state jq: 1.0 -> absent\n")
		o.Apply()
		o.Prune = false
		o.Write(listing("a", `["curl"]`)).Apply("unmanaged package.a")
		o.Revert("reverted package.a", "reverted package.a")
		o.Expect(list, "ii vim 1.0")
	})
}
