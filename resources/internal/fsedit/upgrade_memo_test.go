package fsedit

import (
	"path/filepath"
	"slices"
	"testing"
)

// A tree had set the mode that a file then carried over, so a revert must bring the original back.
func TestUpgradeKeepsOnlyWhatAllCarriedOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	tree, file := memo{Kept: []string{"owner"}}, memo{Kept: []string{"mode", "owner"}, SHA256: digestOnDisk(path)}
	for _, order := range [][2]memo{{tree, file}, {file, tree}} {
		u := &upgrader{memos: map[string]memo{}}
		u.addMemo(path, order[0])
		u.addMemo(path, order[1])
		if got := u.memos[path]; !slices.Equal(got.Kept, tree.Kept) || got.SHA256 != file.SHA256 {
			t.Errorf("got %+v", got)
		}
	}
}
