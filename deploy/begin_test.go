package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/resources/value"
)

func TestOfDraftsFromOneRecordOneBegins(t *testing.T) {
	store := etcd.Open(etcd.Config{Endpoints: []string{etcdtest.Embedded(t).URL}})
	defer func() { _ = store.Close() }()
	path := filepath.Join(t.TempDir(), "main.hcl")
	if err := os.WriteFile(path, []byte(`resource "value" "v" {}`), 0o600); err != nil {
		t.Fatal(err)
	}
	drafts, errs := make([]*Draft, 8), make([]error, 8)
	for i := range drafts {
		request := Request{Name: "app", Selection: Selection{All: true}, Force: true}
		drafts[i], errs[i] = DraftDeploy(t.Context(), store, request, stage.Options{Path: path, Kinds: value.Kinds()})
		if errs[i] != nil {
			t.Fatal(errs[i])
		}
	}
	var racers sync.WaitGroup
	for i, draft := range drafts {
		racers.Go(func() { _, errs[i] = draft.Begin(t.Context()) })
	}
	racers.Wait()

	record, noRecord := Get(t.Context(), store, "app")
	revisions, noRevisions := listRevisions(t.Context(), store, "app")
	if noRecord != nil || noRevisions != nil || len(revisions) != 1 || revisions[0].ID != record.Update.ID {
		t.Fatalf("got %+v (%v) and %+v (%v)", record, noRecord, revisions, noRevisions)
	}
	for i, err := range errs {
		if won := drafts[i].Update.ID == record.Update.ID; won != (err == nil) || !won && !strings.Contains(err.Error(), "began first") {
			t.Errorf("draft %d: won is %t, with the error %v", i, won, err)
		}
	}
}
