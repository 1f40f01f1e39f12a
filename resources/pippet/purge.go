package pippet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/links"
	"github.com/tend/tend/resources/pippet/internal/receiver"
)

// thingOf names an inner resource as other resources know it.
func thingOf(name string) resource.Thing {
	typeName, title, _ := strings.Cut(name, ":")
	thing := claimTo(typeName, title)
	if !thing.IsPath() {
		return thing
	}
	dir, err := links.Resolve(filepath.Dir(thing.Name))
	if err != nil {
		return thing // then no other resource can be there either
	}
	return resource.Path(filepath.Join(dir, filepath.Base(thing.Name)))
}

// Contents implements [resource.Container].
func (p *pippet) Contents(ctx context.Context, run resource.Run, sensitive []string) (claims []resource.Claim, err error) {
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
		claims = append(claims, resource.Claim{Thing: thingOf(c.Name), Part: c.Property})
	}
	return claims, err
}

// spareManaged keeps a purge or a recursion off what other resources manage, as
// Puppet does within one catalog. A class that declares such a thing is a second owner.
func spareManaged(run resource.Run, all []receiver.Change) (changes []receiver.Change, spared []string, err error) {
	for _, c := range all {
		spare := false
		switch {
		case c.Generated:
			spare, err = isOthers(run, c)
		case c.Name != "" && run.Neighbours().Managed(thingOf(c.Name)):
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
func isOthers(run resource.Run, c receiver.Change) (bool, error) {
	others, thing, goes := run.Neighbours(), thingOf(c.Name), c.After == "absent"
	if others.Managed(thing) {
		return true, nil
	}
	contents, err := others.Contents()
	if err != nil {
		return false, err
	}
	if contents.Has(thing) || goes && (contents.HasBelow(thing) || c.Before == "directory" && others.HeldBelow(thing, resource.Spared)) {
		return true, nil
	}
	if !thing.IsPath() {
		return false, nil
	}
	root := thingOf("file:" + c.Root + "/entry").Name // by which a link at the root is followed
	for dir := filepath.Dir(thing.Name); len(dir) > 1; dir = filepath.Dir(dir) {
		above, within := resource.Path(dir), len(dir) > len(filepath.Dir(root))
		fills := func(h resource.Holder) bool {
			_, isTree := h.Want(resource.PartTree)
			return h.Active() && isTree && goes
		}
		if within && (others.Managed(above) || contents.Has(above)) || slices.ContainsFunc(others.Holders(above), fills) {
			return true, nil
		}
	}
	return false, nil
}
