package groups

import (
	"testing"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

// A view cannot tell whether it lags, or whether nothing has happened to it.
func TestTheKeeperSeesNoOlderHostsThanTheLastAssignmentDid(t *testing.T) {
	t.Parallel()
	k, w := &keeper{Host: etcdtest.Embedded(t).Host("a", 0, nil)}, etcd.NewWaiter()
	defer w.Close()
	if _, _, err := k.look(t.Context(), w); err != nil {
		t.Fatal(err)
	}
	written, err := k.Commit(t.Context(), nil, etcd.Put("elsewhere", 1))
	if err != nil {
		t.Fatal(err)
	}
	d, err := Declare(t.Context(), k.Store, "web", &Spec{})
	if err == nil {
		err = d.Commit(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, hosts, err := k.look(t.Context(), w); err != nil || hosts.Revision < written {
		t.Errorf("it saw the hosts at revision %d, before %d: %v", hosts.Revision, written, err)
	}
}
