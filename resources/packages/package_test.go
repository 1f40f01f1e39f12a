package packages_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/throwaway/debs"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
	"github.com/tend/tend/resources/packages"
)

const (
	repository = "/srv/repository"
	// list prints all but dpkg, as "ii name version".
	list         = `dpkg-query -W -f '${db:Status-Abbrev}${binary:Package} ${Version}\n' | grep -v ' dpkg ' | paste -sd,`
	transactions = "grep -c ^Start-Date /var/log/apt/history.log"
)

type pkg = debs.Package

type operator = conformance.Operator

func kinds() []*resource.Kind { return slices.Concat(packages.Kinds(), file.Kinds()) }

// withRepository runs a test on a host that has only dpkg, and these packages to be had.
func withRepository(t *testing.T, available []pkg, test func(o *operator)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"apt-get", "dpkg-deb"}}, func() {
		o := conformance.Operate(t, kinds)
		o.Sh(`dpkg-query -s dpkg | grep -E '^(Package|Status|Architecture|Version|Maintainer|Description):' >status
			mv status /var/lib/dpkg/status
			rm -f /var/lib/dpkg/arch /var/lib/dpkg/triggers/File /var/lib/apt/extended_states /var/log/apt/history.log`)
		must(t, debs.Build(repository, available...))
		must(t, debs.Use(repository))
		test(o)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func publish(t *testing.T, more ...pkg) {
	must(t, debs.Build(repository, more...))
	must(t, debs.Index(repository))
}

func block(name, arguments string) string {
	return fmt.Sprintf("resource \"package\" %q {\n  name = %[1]q\n  %s\n}\n", name, arguments)
}

func script(name, body string) map[string]string {
	return map[string]string{"DEBIAN/" + name: "#!/bin/sh\n" + body + "\n"}
}

func TestConformance(t *testing.T) {
	withRepository(t, []pkg{{Name: "app", Control: "Depends: lib"}, {Name: "lib"}}, func(o *operator) {
		conformance.Check(t, "package", o.Write(block("app", "")).Case(list, "ii app 1.0,ii lib 1.0", "dpkg -r app"))
	})
}

func TestReadyPackagesShareOneTransaction(t *testing.T) {
	var many []pkg
	var events []string
	for i := range 20 {
		many = append(many, pkg{Name: fmt.Sprint("p", i)})
		events = append(events, fmt.Sprintf(`changed package.p\[%d\] version p%[1]d: absent -> 1.0`, i))
	}
	withRepository(t, many, func(o *operator) {
		o.Parallelism = 2
		o.Write(`resource "package" "p" {
			count = 20
			name  = "p${count.index}"
		}` + "\n" + block("misspelt", ""))
		o.Apply(append(events, `failed package.misspelt unknown package "misspelt"`)...)
		o.Expect(transactions, "1")
	})
}

func TestBadPackageFailsAlone(t *testing.T) {
	available := []pkg{
		{Name: "aa"}, {Name: "zz"}, {Name: "good"}, {Name: "needy", Control: "Depends: missing"},
		{Name: "refusing", Files: script("preinst", "echo not today >&2; exit 1")},
	}
	withRepository(t, available, func(o *operator) {
		o.Write(block("aa", "") + block("needy", "") + block("refusing", "") + block("zz", "") +
			`resource "package" "list" { names = ["good", "go.d", "zz+"] }`)
		o.Apply("changed package.aa", "changed package.zz", "failed package.needy .*Depends: missing",
			"failed package.refusing .*not today", `failed package.list unknown package "go.d".*unknown package "zz\+"`)
		o.Expect("dpkg -l | awk '/^ii/ {print $2}' | xargs", "aa dpkg good zz")

		publish(t, pkg{Name: "missing"})
		o.Sh("apt-get update; apt-get -y install needy") // not by tend, so not tend's to remove
		o.Revert("reverted", "reverted", "reverted", "reverted", "reverted")
		o.Expect("dpkg -l | awk '/^ii/ {print $2}' | xargs", "dpkg missing needy")
	})
}

func TestVersionsAndHolds(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}, {Name: "app", Version: "1.5"}, {Name: "app", Version: "2.0"}}, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install app=1.0")
		o.Write(block("app", `version = "1.*"`)).Apply()
		o.Write(block("app", `version = "3"`)).Apply(`failed package.app no version of app matches "3": there is 2.0, 1.5, 1.0`)
		o.Write(block("app", `state = "latest"`)).Plan("planned package.app version app: 1.0 -> 2.0")
		o.Apply("changed package.app version app: 1.0 -> 2.0")
		o.Apply()
		o.Write(block("app", "version = \"1.*\"\nhold = true")).Apply("changed package.app version app: 2.0 -> 1.5 hold app: false -> true")
		o.Write(block("app", "version = \"2.0\"\nhold = true")).Apply("changed package.app version app: 1.5 -> 2.0\n")
		o.Expect(list, "hi app 2.0")

		publish(t, pkg{Name: "app", Version: "3.0"})
		o.Write(block("app", "state = \"latest\"\nindex_max_age = \"0s\"")).Apply()
		o.Write(block("app", `state = "absent"`)).Apply("failed package.app app is on hold")
		o.Revert("reverted package.app version app: 2.0 -> 1.0 hold app: true -> false")
		o.Expect(list, "ii app 1.0")
	})
}

func TestRemovalAndConfigurationFiles(t *testing.T) {
	configured := func(version string) pkg {
		return pkg{Name: "app", Version: version, Files: map[string]string{"etc/app": version, "DEBIAN/conffiles": "/etc/app\n"}}
	}
	withRepository(t, []pkg{configured("1.0"), configured("2.0")}, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install app=1.0; echo mine >/etc/app")
		o.Write(block("app", `state = "latest"`)).Apply("changed") // dpkg would ask here
		o.Write(block("app", `state = "absent"`)).Apply("changed package.app state app: 2.0 -> absent")
		o.Apply()
		o.Expect("cat /etc/app;"+list, "mine\nrc app 2.0")
		o.Write(block("app", `state = "purged"`)).Apply("changed package.app state app: configuration files -> purged")
		o.Expect("cat /etc/app;"+list, "")
		o.Revert("reverted package.app version app: absent -> 1.0", "warning package.app the configuration of app was purged")
	})
}

func TestLocalFile(t *testing.T) {
	withRepository(t, []pkg{{Name: "lib"}}, func(o *operator) {
		must(t, debs.Build("/srv/my files", pkg{Name: "app", Control: "Depends: lib"}, pkg{Name: "app", Version: "0.9"}))
		o.Write(block("app", `source = "/srv/app.deb"`) + `resource "file" "app" {
			path   = "/srv/app.deb"
			source = "/srv/my files/app_1.0_all.deb"
		}`)
		o.Plan("planned file.app", "planned package.app unknown until file.app")
		o.Apply("changed file.app", "changed package.app version app: absent -> 1.0 the transaction also installed lib")
		o.Apply()
		o.Write(block("app", `source = "/srv/my files/app_0.9_all.deb"`)).Apply("changed package.app version app: 1.0 -> 0.9", "unmanaged file.app")
		o.Sh("echo text >/srv/text.deb")
		o.Write(block("app", `source = "/srv/text.deb"`) + block("other", `source = "/srv/app.deb"`) + block("lost", `source = "/srv/no.deb"`))
		o.Apply("failed package.app .*cannot be read as a package", "failed package.other .*holds the package app:all, not other", "failed package.lost .*no such file", "unmanaged file.app")
	})
}

func TestVirtualAndForeignNames(t *testing.T) {
	available := []pkg{
		{Name: "only", Control: "Provides: mailer (= 1)"}, {Name: "vi", Control: "Provides: editor"}, {Name: "ed", Control: "Provides: editor, real"},
		{Name: "real"}, {Name: "game", Architecture: "mipsel"}, {Name: "lib", Architecture: "mipsel", Control: "Multi-Arch: same"},
	}
	withRepository(t, available, func(o *operator) {
		native := o.Says("dpkg --print-architecture")
		publish(t, pkg{Name: "lib", Architecture: native, Control: "Multi-Arch: same"})
		o.Sh("dpkg --add-architecture mipsel")
		o.Write(block("mailer", "") + block("editor", ""))
		o.Apply("changed package.mailer version only: absent", "failed package.editor editor is a virtual package: choose one of ed, vi")
		o.Sh("apt-get -y install ed")
		o.Write(block("mailer", "") + block("editor", "") + block("real", "") + block("game", "") +
			fmt.Sprintf("resource \"package\" \"lib\" {\n names = [\"lib:mipsel\", \"lib:%s\"]\n hold = true\n}", native))
		o.Apply("changed package.real", "changed package.game version game:mipsel", "changed package.lib")
		o.Apply()
		o.Expect("apt-mark showhold | xargs", "lib lib:mipsel")
		o.Revert("reverted", "reverted", "reverted", "reverted", "reverted")
		o.Expect(list, "ii ed 1.0")
	})
}

func TestIndexIsRefreshedOnlyWhenDue(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}}, func(o *operator) {
		latest := block("app", `state = "latest"`)
		o.Write(latest).Plan("planned package.app", "warning package.app .*due for a refresh")
		o.Expect("ls /var/lib/apt/lists | grep -c Packages", "0")
		o.Apply("changed")

		publish(t, pkg{Name: "app", Version: "2.0"})
		o.Apply()
		o.Sh("touch -d '2 days ago' /var/lib/apt/periodic/*")
		o.Apply("changed package.app version app: 1.0 -> 2.0")

		must(t, debs.Build("/srv/other", pkg{Name: "app", Version: "3.0"}))
		must(t, debs.Index("/srv/other"))
		latest += fmt.Sprintf("resource \"file\" \"source\" {\n path = \"/etc/apt/sources.list.d/other.list\"\n content = %q\n}\n", debs.Source("/srv/other"))
		o.Write(latest).Apply("changed file.source", "changed package.app version app: 2.0 -> 3.0")

		publish(t, pkg{Name: "new"}, pkg{Name: "moved"})
		o.Write(latest + block("new", "")).Apply("changed package.new")
		o.Sh("rm " + repository + "/moved_*")
		publish(t, pkg{Name: "moved", Version: "1.1"})
		o.Write(latest + block("new", "") + block("moved", "")).Apply("changed package.moved")

		o.Sh("echo 'deb [trusted=yes] copy:/srv/dead ./' >>/etc/apt/sources.list")
		o.Apply("warning package.app the index could not be fully refreshed.*/srv/dead")
	})
}

func TestLockIsWaitedFor(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}}, func(o *operator) {
		o.Write(block("app", "")).Start()
		lock, err := os.OpenFile("/var/lib/dpkg/lock-frontend", os.O_RDWR, 0)
		must(t, err)
		must(t, unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
		inode := o.Says("stat -c %i " + lock.Name())
		o.Forget()
		o.Sh("DPKG_FRONTEND_LOCKED=1 dpkg -r app")
		o.Await("progress package.app waiting")
		o.Expect(list, "")
		must(t, lock.Close())
		o.Await("changed package.app")
		o.Expect("stat -c %i "+lock.Name(), inode)
	})
}

func TestInterruptedDpkgIsMended(t *testing.T) {
	killOnce := `test -e /srv/killed-$DPKG_MAINTSCRIPT_PACKAGE || { touch /srv/killed-$DPKG_MAINTSCRIPT_PACKAGE; kill -9 $PPID; }`
	available := []pkg{{Name: "app"}, {Name: "late", Files: script("postinst", killOnce)}, {Name: "early", Files: script("preinst", killOnce)}}
	withRepository(t, available, func(o *operator) {
		o.Sh("apt-get update; ! apt-get -y install late; ! apt-get -y install app")
		o.Write(block("late", "")).Apply("changed package.late version late: half installed -> 1.0 dpkg had been interrupted")
		o.Sh("! apt-get -y install early")
		o.Write(block("late", "") + block("app", "")).Apply("changed package.app .*dpkg had been interrupted")
		o.Expect(list, "ii app 1.0,ii early 1.0,ii late 1.0")
	})
}

func TestRemovalSparesWhatIsWanted(t *testing.T) {
	withRepository(t, []pkg{{Name: "app", Control: "Depends: lib"}, {Name: "lib"}}, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install app")
		o.Write(block("app", "") + block("lib", `state = "absent"`))
		o.Apply("failed package.lib lib: that would remove app, which the program wants installed")
		const removal = " package.lib state lib: 1.0 -> absent state app: 1.0 -> absent\n"
		o.Write(block("lib", `state = "absent"`)).Plan("planned"+removal, "unmanaged package.app")
		o.Apply("changed"+removal, "unmanaged package.app")
		o.Revert("reverted package.lib", "reverted package.app")
		o.Expect(list, "ii app 1.0,ii lib 1.0")
	})
}

func TestConflictIsPlannedAndReverted(t *testing.T) {
	available := []pkg{{Name: "old"}, {Name: "old", Version: "2.0"}, {Name: "addon", Control: "Depends: old"}, {Name: "new", Control: "Conflicts: old"}, {Name: "aa"}}
	withRepository(t, available, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install old=1.0 addon")
		o.Write(block("new", "") + block("addon", "")).Plan("failed package.new .*would remove addon, which the program wants")

		const replacement = " package.new version new: absent -> 1.0 state addon: 1.0 -> absent state old: 1.0 -> absent\n"
		o.Write(block("new", "")+block("aa", "")).Plan("planned"+replacement, "planned package.aa version aa: absent -> 1.0\n")
		o.Apply("changed"+replacement, "changed package.aa version aa: absent -> 1.0\n")
		o.Apply()

		o.Sh("mv " + repository + "/addon_* /srv")
		publish(t)
		o.Sh("apt-get update")
		o.Revert("failed package.new addon, old, which tend removed, cannot come back", "reverted package.aa")
		o.Expect(list, "ii new 1.0")

		o.Sh("mv /srv/addon_* " + repository)
		publish(t)
		o.Revert("reverted package.new")
		o.Expect(list, "ii addon 1.0,ii old 1.0")
	})
}

func TestScriptThatMeetsTheLockFails(t *testing.T) {
	nested := script("postinst", "echo run >>/srv/runs; apt-get -y install other")
	withRepository(t, []pkg{{Name: "app", Files: nested}, {Name: "other"}}, func(o *operator) {
		o.Write(block("app", "")).Apply("failed package.app .*is another process using it")
		o.Expect("cat /srv/runs", "run")
		o.Apply("failed package.app")
	})
}

func TestRevertRemovesOnlyItsOwn(t *testing.T) {
	withRepository(t, []pkg{{Name: "old"}, {Name: "lib"}, {Name: "user", Control: "Depends: lib"}, {Name: "new"}, {Name: "aa"}}, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install old")
		const names = `resource "package" "list" { names = [%s] }`
		o.Write(block("old", "")+block("lib", "")+fmt.Sprintf(names, `"new"`)).Apply("changed package.lib", "changed package.list")
		o.Sh("apt-get -y install user old-")
		o.Prune = true
		o.Write(block("old", "")+block("lib", "")+fmt.Sprintf(names, `"new", "aa"`)).
			Apply("changed package.old", "changed package.list version aa: absent -> 1.0\n")
		o.Write(block("old", "") + block("lib", "") + `resource "package" "renamed" { names = ["new", "aa"] }`).Apply()
		o.Revert("reverted package.old old stays, since it was there before", "reverted package.renamed",
			"reverted package.lib\n", "warning package.lib changing lib would remove user")
		o.Expect(list, "ii lib 1.0,ii old 1.0,ii user 1.0")
	})
}

func TestOutputsAndRecommends(t *testing.T) {
	withRepository(t, []pkg{{Name: "app", Control: "Recommends: extra"}, {Name: "extra"}}, func(o *operator) {
		o.Write(block("app", "recommends = false")+`resource "file" "note" {
			path    = "/srv/note"
			content = "${package.app.installed_version} ${package.app.versions["app"]}"
		}`).Apply("changed package.app", "changed file.note")
		o.Expect("cat /srv/note; echo;"+list, "1.0 1.0\nii app 1.0")
	})
}

func TestHostsThatCannot(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}}, func(o *operator) {
		o.Sh("apt-get update")
		o.Write(block("app", "")).AsUser(65534, func() {
			o.Plan("planned package.app")
			o.Apply("failed package.app only root can change packages")
		})
		o.Sh("rm -f /var/lib/dpkg/status /usr/bin/dnf")
		o.Apply(`failed package.app this host has neither apt nor dnf 4.*not supported.*pippet`)
	})
}

func TestInvalidArguments(t *testing.T) {
	for arguments, want := range map[string]string{
		``:                             "one of name and names must be set",
		`name = "-oDebug=1"`:           "not a package name",
		`name = "nginx-"`:              "not a package name",
		`names = ["curl", "a b"]`:      `"a b" is not a package name`,
		`name = "~i"`:                  "not a package name",
		`name = "./x.deb"`:             "not a package name",
		"name=\"aa\"\nversion=\"1/x\"": "not a version",
		"name=\"aa\"\nsource=\"x\"":    "end in .deb",

		"name=\"aa\"\nversion=\"latest\"":            `write state = "latest"`,
		"name=\"aa\"\nstate=\"latest\"\nhold = true": "cannot be true",
	} {
		o := conformance.Operate(t, kinds).Write("resource \"package\" \"p\" {\n" + arguments + "\n}")
		o.Plan("error .*" + want)
	}
}

func TestOnePackageUnderTwoNames(t *testing.T) {
	withRepository(t, []pkg{{Name: "app"}, {Name: "only", Control: "Provides: mailer"}}, func(o *operator) {
		qualified := fmt.Sprintf(`resource "package" "qualified" { name = "app:%s" }`+"\n", o.Says("dpkg --print-architecture"))
		o.Write(block("app", `state = "absent"`) + qualified).Plan("error .*disagree about its state")
		o.Write(qualified).Apply("changed package.qualified")
		o.Prune = true
		o.Write(block("app", "")).Apply()
		o.Write(block("app", "") + block("only", "")).Apply("changed package.only")
		o.Write(block("app", "") + block("mailer", "") + block("only", `state = "absent"`))
		o.Apply("failed package.only .*nothing else provides mailer")
		o.Write(block("app", "") + block("mailer", "")).Apply("reverted package.only")
		o.Expect(list, "ii app 1.0,ii only 1.0")
		o.Revert("reverted package.app", "reverted package.mailer state only")
		o.Expect(list, "")
	})
}
