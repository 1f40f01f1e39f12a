package etcd_test

import (
	"strings"
	"testing"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/internal/seal"
)

func TestRecordsFromBeforeTheKeyOpenAndAreSealed(t *testing.T) {
	t.Parallel()
	const at = etcd.ProgramsSpace + "p/memos/m"
	server := etcdtest.Embedded(t)
	withNewKey := func() *etcd.Store {
		config := server.Config()
		config.SecretKey = seal.NewKey().Text
		store := etcd.Open(config)
		t.Cleanup(func() { _ = store.Close() })
		return store
	}
	expect := func(store *etcd.Store, want string) {
		t.Helper()
		snapshot, err := store.List(t.Context(), at)
		if err != nil {
			t.Fatal(err)
		}
		got, err := etcd.Decode[string](snapshot.Get(at))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	keyless, keyed := server.Store(), withNewKey()
	_, err := keyless.Commit(t.Context(), nil, etcd.Put(at, "hunter22"))
	if err != nil || server.Lacks("hunter22") == nil {
		t.Fatalf("it is not stored in clear: %v", err)
	}
	expect(keyed, "hunter22")
	err = keyed.SealUnder(t.Context(), etcd.ProgramsSpace)
	if err != nil {
		t.Fatal(err)
	}
	expect(keyed, "hunter22")
	expect(keyless, "needs the fleet's key")
	expect(withNewKey(), "another secret key")
}
