package file

import (
	"errors"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestValidateBlamesAnArgument(t *testing.T) {
	h := hosttest.New(t, Kinds())
	for _, c := range []struct {
		kind   string
		given  hosttest.Arguments
		blamed string
	}{
		{"file", hosttest.Arguments{"path": "a", "content": "", "source": "b"}, "source"},
		{"file", hosttest.Arguments{"path": "a", "content_base64": "!"}, "content_base64"},
		{"file", hosttest.Arguments{"path": "a", "content": "", "state": "absent"}, "content"},
		{"file", hosttest.Arguments{"path": "a", "follow": true, "state": "absent"}, "follow"},
		{"file", hosttest.Arguments{"path": "a", "validate": "true"}, "validate"},
		{"file", hosttest.Arguments{"path": "a", "validate": "printf %%s"}, "validate"},
		{"file", hosttest.Arguments{"path": "a", "source": "a"}, "source"},
		{"file", hosttest.Arguments{"path": "/"}, "path"},
		{"directory", hosttest.Arguments{"path": "/", "state": "absent"}, "state"},
		{"directory", hosttest.Arguments{"path": "/", "purge": true}, "purge"},
		{"directory", hosttest.Arguments{"path": "/", "recurse": true}, "recurse"},
		{"directory", hosttest.Arguments{"path": "a", "source": "a/b"}, "source"},
		{"directory", hosttest.Arguments{"path": "a/b", "source": "a"}, "source"},
		{"directory", hosttest.Arguments{"path": "a", "source": "ab"}, ""},
		{"symlink", hosttest.Arguments{"path": "a"}, "target"},
		{"symlink", hosttest.Arguments{"path": "a", "state": "absent"}, ""},
	} {
		err := h.Declare(c.kind, c.given).Resource.(resource.Validator).Validate()
		blamed := ""
		if problem, ok := errors.AsType[*resource.ArgumentError](err); ok {
			blamed = problem.Argument
		}
		if blamed != c.blamed {
			t.Errorf("%s %v: got %v, want an error for %q", c.kind, c.given, err, c.blamed)
		}
	}
}
