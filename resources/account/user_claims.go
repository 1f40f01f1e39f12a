package account

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/admin"
)

// exactPart is the claim that a user is in no further group.
const exactPart = "exact_groups"

func (u *user) thing() resource.Thing { return resource.User(u.Name) }

// parts has what the block wants of each property.
func (u *user) parts() properties {
	if u.State == absent {
		return nil
	}
	parts := u.fields()
	for _, name := range u.Groups {
		parts[memberOf+name] = member
	}
	if u.Group != "" {
		parts["group"] = u.Group
	}
	if u.CreateHome != nil {
		parts["create_home"] = strconv.FormatBool(*u.CreateHome)
	}
	if u.ExactGroups {
		parts[exactPart] = ""
	}
	return parts
}

func (u *user) Claims() resource.Claims {
	claims := resource.Claims{Removes: u.State == absent, Conflicts: groupDisputes}
	claims.Parts = []resource.Claim{{Thing: u.thing(), Part: resource.PartState, Want: u.State}}
	parts := u.parts()
	for _, part := range parts.keys() {
		claims.Parts = append(claims.Parts, resource.Claim{Thing: u.thing(), Part: part, Want: parts[part]})
	}
	for _, name := range append([]string{u.Group, u.Name}, u.Groups...) {
		claims.Needs = append(claims.Needs, resource.Group(name))
	}
	if u.State == absent || u.Name == "" {
		return claims
	}
	home := path.Clean(cmp.Or(u.Home, admin.LikelyHome(u.Name)))
	claims.Makes = []resource.Thing{resource.Path(home)}
	if u.Home != "" {
		claims.Needs = append(claims.Needs, resource.Path(path.Dir(home)))
	}
	if u.Group == "" {
		claims.Needs = append(claims.Needs, u.thing()) // a block that names the group waits for that, and so goes first
	}
	return claims
}

// Dropped implements [resource.Lister].
func (u *user) Dropped(later resource.Resource) resource.Resource {
	now := later.(*user)
	groups := slices.DeleteFunc(slices.Clone(u.Groups), func(name string) bool { return slices.Contains(now.Groups, name) })
	if len(groups) == 0 || u.State == absent || now.State == absent || now.ExactGroups {
		return nil
	}
	return &user{Name: u.Name, State: present, Groups: groups}
}

// groupDisputes finds the memberships that another block's exact_groups rules out.
func groupDisputes(holders []resource.Holder) (found []resource.Conflict) {
	for i, first := range holders {
		exact, ok := first.Resource.(*user)
		if !ok || first.Unknown || !first.Holds(exactPart) {
			continue
		}
		for j, second := range holders {
			other, ok := second.Resource.(*user)
			if !ok || second.Unknown {
				continue
			}
			extra := slices.IndexFunc(other.Groups, func(name string) bool { return !slices.Contains(exact.Groups, name) })
			if extra >= 0 {
				about := fmt.Sprintf("the group %s, which exact_groups rules out", other.Groups[extra])
				found = append(found, resource.Conflict{First: i, Second: j, About: about})
			}
		}
	}
	return found
}

// asMade returns the block with what the others say of a new user, which cannot be put right later.
func (u *user) asMade(run resource.Run) (*user, error) {
	joint := *u
	for _, other := range makers[*user](run, u.thing()) {
		theirs := other.arguments
		if joint.Group == "" && theirs.Group != "" {
			_, err := proc.LookupGroup(theirs.Group)
			if err != nil {
				return nil, fmt.Errorf("%s gives the user its primary group: %w", other.Name(), err)
			}
		}
		joint.UID, joint.Group = cmp.Or(joint.UID, theirs.UID), cmp.Or(joint.Group, theirs.Group)
		joint.Home, joint.CreateHome = cmp.Or(joint.Home, theirs.Home), cmp.Or(joint.CreateHome, theirs.CreateHome)
		joint.System = joint.System || theirs.System
	}
	joint.leavesHome = joint.Home != u.Home && isManagedAbove(run, joint.Home)
	return &joint, nil
}

func isManagedAbove(run resource.Run, home string) bool {
	for dir := path.Dir(path.Clean(home)); len(dir) > 1; dir = path.Dir(dir) {
		if run.Neighbours().Managed(resource.Path(dir)) {
			return true
		}
	}
	return false
}
