package file

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
)

const (
	statePresent  = "present"
	stateAbsent   = "absent"
	notWhenAbsent = `it cannot be set when state is "absent"`
)

// problems collects what is wrong with a resource's arguments.
type problems []error

func (p *problems) add(argument, problem string) {
	*p = append(*p, &resource.ArgumentError{Argument: argument, Problem: problem})
}

func (p *problems) check(ok bool, argument, problem string) {
	if !ok {
		p.add(argument, problem)
	}
}

// blame adds an error, if there is one.
func (p *problems) blame(argument string, err error) {
	if err != nil {
		p.add(argument, err.Error())
	}
}

func (p *problems) join() error { return errors.Join(*p...) }

func lookUpAttributes(permissions *mode, owner, group string) (a attributes, err error) {
	a = unmanaged()
	if permissions != nil {
		a[modeBits] = int(*permissions)
	}
	if owner != "" {
		if a[ownerID], _, err = proc.LookupUser(owner); err != nil {
			return a, err
		}
	}
	if group != "" {
		a[groupID], err = proc.LookupGroup(group)
	}
	return a, err
}

func findSource(run resource.Run, path string, want kind) (entry, error) {
	if err := awaitSource(run, path); err != nil {
		return entry{}, err
	}
	source, err := place{root: path, follow: true}.inspect()
	switch {
	case err != nil:
		return source, fmt.Errorf("source: %w", err)
	case !source.exists():
		return source, fmt.Errorf("the source %s does not exist", path)
	case source.kind != want:
		return source, fmt.Errorf("the source %s is a %s, not a %s", path, source.kind, want)
	}
	return source, nil
}

// awaitSource ends a plan whose source is yet to be changed, also behind a link.
func awaitSource(run resource.Run, path string) error {
	if run.Neighbours().AwaitAncestors() == nil {
		return nil
	}
	return cmp.Or(run.Neighbours().Await(resource.Path(path)), run.Neighbours().Await(resource.Path(realPath(path))))
}
