package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/etcd/etcdtest"
)

func TestTwoUpdatesCannotMakeACycleTogether(t *testing.T) {
	store := etcdtest.Embedded(t).Store()
	// With no coordinator each update stays staged, and the next supersedes it.
	together := func(parents map[string]string) error {
		var drafts []*deploy.Draft
		for name, parent := range parents {
			path := filepath.Join(t.TempDir(), "main.hcl")
			err := os.WriteFile(path, fmt.Appendf(nil, "deployment { parent = %q }", parent), 0o644)
			request := deploy.Request{Name: name, Selection: deploy.Selection{All: true}, Force: true}
			draft, refused := deploy.DraftDeploy(t.Context(), store, request, stage.Options{Path: path})
			if err = errors.Join(err, refused); err != nil {
				t.Fatal(err)
			}
			drafts = append(drafts, draft)
		}
		var racing sync.WaitGroup
		outcomes := make([]error, len(drafts))
		for i, draft := range drafts {
			racing.Go(func() { _, outcomes[i] = draft.Begin(t.Context()) })
		}
		racing.Wait()
		return errors.Join(outcomes...)
	}
	for range 5 {
		if err := together(map[string]string{"a": "", "b": ""}); err != nil {
			t.Fatalf("updates that are not related got in each other's way: %v", err)
		}
		if err := together(map[string]string{"a": "b", "b": "a"}); err == nil || strings.Count(err.Error(), "cycle") != 1 {
			t.Fatalf("want just one refused for the cycle, got %v", err)
		}
	}
}
