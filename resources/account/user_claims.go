package account

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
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
	claims := resource.Claims{Removes: u.State == absent, Conflicts: groupConflicts}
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
	home := path.Clean(cmp.Or(u.Home, proc.LikelyHome(u.Name)))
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

// groupConflicts finds the memberships that another block's exact_groups rules out.
func groupConflicts(holders []resource.Holder) (found []resource.Conflict) {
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

// merged returns the block with what the others say of a new user, which cannot be put right later.
func (u *user) merged(run resource.Run) (*user, error) {
	merged := *u
	for other, theirs := range resource.Declarations[*user](run, u.thing()) {
		if theirs.State != present {
			continue
		}
		if merged.Group == "" && theirs.Group != "" {
			_, err := proc.LookupGroup(theirs.Group)
			if err != nil {
				return nil, fmt.Errorf("%s gives the user its primary group: %w", other.Name(), err)
			}
		}
		merged.UID, merged.Group = cmp.Or(merged.UID, theirs.UID), cmp.Or(merged.Group, theirs.Group)
		merged.Home, merged.CreateHome = cmp.Or(merged.Home, theirs.Home), cmp.Or(merged.CreateHome, theirs.CreateHome)
		merged.System = merged.System || theirs.System
	}
	merged.leavesHome = merged.Home != u.Home && isManagedAbove(run, merged.Home)
	return &merged, nil
}

func isManagedAbove(run resource.Run, home string) bool {
	for dir := path.Dir(path.Clean(home)); len(dir) > 1; dir = path.Dir(dir) {
		if run.Neighbours().Managed(resource.Path(dir)) {
			return true
		}
	}
	return false
}
