package pippet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/resources/internal/links"
	"github.com/tend/tend/resources/pippet/internal/receiver"
)

// thingOf names an inner resource as other resources know it.
func thingOf(name string) engine.Thing {
	typeName, title, _ := strings.Cut(name, ":")
	thing := claimTo(typeName, title)
	if !thing.IsPath() {
		return thing
	}
	dir, err := links.Resolve(filepath.Dir(thing.Name))
	if err != nil {
		return thing // then no other resource can be there either
	}
	return engine.Path(filepath.Join(dir, filepath.Base(thing.Name)))
}

// Contents implements [engine.Container].
func (p *pippet) Contents(ctx context.Context, run *engine.Run, sensitive []string) (claims []engine.Claim, err error) {
	isClaimed := slices.Contains([]string{"user", "group", "package", "service"}, p.typeName())
	if isClaimed || p.typeName() == "file" && p.Params.Values["recurse"] == nil {
		return nil, nil
	}
	defer p.pool.Hold(p.ModulePath)()
	listed, err := p.pool.Do(ctx, run, p.ModulePath, receiver.Request{
		Type: p.typeName(), Title: p.Title, Params: p.Params.Values,
		Noop: true, List: true, Sensitive: slices.Contains(sensitive, "params"),
	})
	for _, c := range listed.Changes {
		claims = append(claims, engine.Claim{Thing: thingOf(c.Name), Part: c.Property})
	}
	return claims, err
}

// spareManaged keeps a purge or a recursion off what other resources manage, as
// Puppet does within one catalog. A class that declares such a thing is a second owner.
func spareManaged(run *engine.Run, all []receiver.Change) (changes []receiver.Change, spared []string, err error) {
	for _, c := range all {
		spare := false
		switch {
		case c.Generated:
			spare, err = isOthers(run, c)
		case c.Name != "" && run.Managed(thingOf(c.Name)):
			err = fmt.Errorf("it would change %s, which another resource manages; only one may", c.Resource)
		}
		if err != nil {
			return nil, nil, err
		}
		if spare {
			spared = append(spared, c.Name)
		} else {
			changes = append(changes, c)
		}
	}
	return changes, spared, nil
}

// isOthers reports whether what a purge or a recursion has found is another resource's, lies
// in a directory that is, or would take such a thing with it.
func isOthers(run *engine.Run, c receiver.Change) (bool, error) {
	thing, goes := thingOf(c.Name), c.After == "absent"
	if run.Managed(thing) {
		return true, nil
	}
	contents, err := run.Contents()
	if err != nil {
		return false, err
	}
	if contents.Has(thing) || goes && (contents.HasBelow(thing) || c.Before == "directory" && run.HeldBelow(thing, engine.Spared)) {
		return true, nil
	}
	if !thing.IsPath() {
		return false, nil
	}
	root := thingOf("file:" + c.Root + "/entry").Name // by which a link at the root is followed
	for dir := filepath.Dir(thing.Name); len(dir) > 1; dir = filepath.Dir(dir) {
		above, within := engine.Path(dir), len(dir) > len(filepath.Dir(root))
		fills := func(h engine.Holder) bool {
			_, isTree := h.Want(engine.PartTree)
			return h.Active() && isTree && goes
		}
		if within && (run.Managed(above) || contents.Has(above)) || slices.ContainsFunc(run.Holders(above), fills) {
			return true, nil
		}
	}
	return false, nil
}
