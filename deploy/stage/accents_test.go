package stage_test

import (
	"testing"

	"github.com/tend/tend/deploy/stage"
)

func TestDecomposedNamesAreBundledOnceAndAsTheyAre(t *testing.T) {
	const name = "files/e\u0301/cafe\u0301"
	for _, program := range []string{
		fileWith(`source = "files/\u00e9/caf\u00e9"`),
		fileWith(`content = file("files/${one(fileset("files", "**"))}")`) + block(`resource "directory" "d"`, `path = "/d"`, `source = "files"`),
	} {
		wantText(t, files(staged(t, program+"-- "+name+" --\n", stage.Options{}).Staged), name)
	}
}
