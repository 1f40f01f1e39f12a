package packages_test

import (
	"fmt"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

const rpms = "rpm -qa --qf '%{name} %{evr}\\n' | sort | paste -sd,"

// withDNF runs a test on a host without dpkg. Each package is a name, a version and a line of its spec.
func withDNF(t *testing.T, available [][3]string, test func(o *operator)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"dnf", "rpmbuild", "createrepo_c"}}, func() {
		o := conformance.Operate(t, kinds)
		for _, p := range available {
			o.Sh(fmt.Sprintf(`printf 'Name: %s\nVersion: %s\n%s\nRelease: 1\nSummary: a test\nLicense: none\nBuildArch: noarch\n%%%%description\n%%%%files\n' >/srv/spec
				rpmbuild -bb --quiet --define '_rpmdir %s' /srv/spec`, p[0], p[1], p[2], repository))
		}
		o.Sh(`rm -rf /var/lib/dpkg/status /etc/yum.repos.d /etc/dnf/plugins/local.conf; mkdir /etc/yum.repos.d
			createrepo_c --quiet ` + repository + `; rpm --initdb
			printf '[test]\nname=test\ngpgcheck=0\nbaseurl=file://` + repository + `\n' >/etc/yum.repos.d/test.repo`)
		test(o)
	})
}

func TestDNFConformance(t *testing.T) {
	withDNF(t, [][3]string{{"App_1", "1.0", "Requires: lib"}, {"lib", "1.0", "Epoch: 2"}}, func(o *operator) {
		conformance.Check(t, "package", o.Write(block("App_1", "")).Case(rpms, "App_1 1.0-1,lib 2:1.0-1", "rpm -e App_1"))
	})
}

func TestDNFVersionsAndHolds(t *testing.T) {
	withDNF(t, [][3]string{{"app", "1.9"}, {"app", "1.10~rc1"}, {"app", "1.10"}}, func(o *operator) {
		o.Write(block("app", `state = "latest"`)).Apply("changed package.app version app: absent -> 1.10-1")
		o.Write(block("app", "version = \"1.9-*\"\nhold = true")).Apply("changed package.app version app: 1.10-1 -> 1.9-1 hold app: false -> true")
		o.Write(block("app", `state = "latest"`)).Apply()
		o.Write(block("app", "hold = true\nsource = \""+repository+"/noarch/app-1.10~rc1-1.noarch.rpm\"")).Apply("changed")
		o.Expect(rpms+"; grep ^app /etc/dnf/plugins/versionlock.list", "app 1.10~rc1-1\napp-0:1.10~rc1-1.*")
	})
}

func TestDNFBadNamesAndRemovals(t *testing.T) {
	const long = "an-application-whose-name-is-much-too-long-for-the-first-column-of-the-table"
	withDNF(t, [][3]string{{long, "1", "Requires: lib"}, {"lib", "1", "Provides: virtual"}, {"needy", "1", "Requires: missing"}}, func(o *operator) {
		o.Write(block(long, "") + block("virtual", "") + block("nope", "") + block("needy", ""))
		o.Apply("changed package.an-app", "changed package.virtual version lib", "failed package.nope unknown package", "failed package.needy .*nothing provides missing")
		o.Name = "another"
		o.Write(block(long, "") + block("lib", `state = "absent"`)).Apply("failed package.lib .*would remove " + long)
	})
}

func TestDNFVersionsSideBySide(t *testing.T) {
	const kernel = "Provides: installonlypkg(kernel)"
	withDNF(t, [][3]string{{"core", "1", kernel}, {"core", "2", kernel}, {"core", "3", kernel}}, func(o *operator) {
		o.Sh("echo installonly_limit=2 >>/etc/dnf/dnf.conf; sed -i /installonly_limit=3/d /etc/dnf/dnf.conf; dnf -y install core-2")
		o.Write(block("core", `version = "1-1"`)).Apply("changed package.core")
		o.Apply()
		o.Expect(rpms, "core 1-1,core 2-1")
		o.Write(block("core", `state = "latest"`)).Apply("changed package.core version core: 2-1 -> 3-1 state core: its oldest version -> absent")
		o.Expect(rpms, "core 2-1,core 3-1")
	})
}

func TestDNFObsoletedPackageComesBack(t *testing.T) {
	withDNF(t, [][3]string{{"old", "1"}, {"R", "1", "Obsoletes: old"}}, func(o *operator) {
		o.Sh("dnf -y install old-1; dnf makecache")
		const replacement = " package.R version R: absent -> 1-1 state old: 1-1 -> absent\n"
		o.Write(block("R", "")).Plan("planned" + replacement)
		o.Apply("changed" + replacement)
		o.Expect(rpms, "R 1-1")
		o.Revert("reverted package.R")
		o.Expect(rpms, "old 1-1")
	})
}

func TestDNFLatestMindsPriorities(t *testing.T) {
	withDNF(t, [][3]string{{"app", "1"}, {"app", "2"}}, func(o *operator) {
		o.Sh(`mkdir /srv/preferred; mv ` + repository + `/noarch/app-1-* /srv/preferred; createrepo_c --quiet /srv/preferred
			printf '[preferred]\nname=preferred\npriority=1\ngpgcheck=0\nbaseurl=file:///srv/preferred\n' >/etc/yum.repos.d/preferred.repo`)
		o.Write(block("app", `state = "latest"`)).Apply("changed package.app version app: absent -> 1-1")
		o.Apply()
		o.Expect("dnf -qy upgrade >/dev/null; "+rpms, "app 1-1")
	})
}
