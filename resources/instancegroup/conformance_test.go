package instancegroup_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/instancegroup"
	"github.com/tend/tend/resources/internal/conformance"
)

// newCase starts a store with the hosts a and b, and the group "old" with the first.
// Its look has the groups' members, and the files in "host".
func newCase(t *testing.T, program string) (_ conformance.Case, list func(group string, hosts ...string)) {
	t.Parallel()
	server, dir := etcdtest.Embedded(t), conformance.Program(t, program)
	conformance.Shell(t, dir, "mkdir host")
	server.Host("a", 0, nil)
	server.Host("b", 0, nil)
	store := server.Store()
	list = func(group string, hosts ...string) {
		d, err := groups.Declare(t.Context(), store, group, &groups.Spec{Hosts: hosts})
		if err == nil {
			err = d.Commit(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	list("old", "a")
	fleet := agent.Fleet{Store: server.Config(), Kinds: instancegroup.Kinds, NoPolicy: true}
	return conformance.Case{
		Options: agent.Options{Path: dir, HostName: "me", Kinds: file.Kinds(), Fleet: fleet},
		Look: func() map[string]string {
			found := conformance.Tree(filepath.Join(dir, "host"))
			overview, err := groups.List(t.Context(), store)
			if err != nil {
				t.Fatal(err)
			}
			for name, g := range overview.Groups {
				found[name] = fmt.Sprint(g.Members)
			}
			return found
		},
	}, list
}

func TestInstanceGroup(t *testing.T) {
	c, list := newCase(t, `
		resource "instance_group" "it" {
		  for_each   = toset(["new", "old"])
		  name       = each.key
		  percentage = 100
		}`)
	c.Converged, c.Drift = map[string]string{"new": `\[a b\]`, "old": `\[a b\]`}, func() { list("old", "b") }
	conformance.Check(t, "instance_group", c)
}

func TestDataInstanceGroup(t *testing.T) {
	c, list := newCase(t, `
		data "instance_group" "it" { name = "old" }
		resource "file" "copy" {
		  path    = "host/copy"
		  content = join(",", data.instance_group.it.members)
		}`)
	c.Converged, c.Drift = map[string]string{"old": `\[a\]`, "copy": "644 a"}, func() { list("old", "b") }
	c.Followed, c.Reverted = map[string]string{"old": `\[b\]`, "copy": "644 b"}, map[string]string{"old": `\[b\]`}
	conformance.Check(t, "data.instance_group", c)
}
