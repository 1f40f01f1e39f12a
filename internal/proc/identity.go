package proc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// noGroup is the group of a numeric user that has no entry, who must not keep tend's.
const noGroup = 65534

// An identity is who a command runs as. The zero value is tend itself.
type identity struct {
	credential *syscall.Credential // nil unless the user changes
	env        environment
}

func identify(ctx context.Context, nameOrID string) (identity, error) {
	if nameOrID == "" {
		return identity{}, nil
	}
	user, err := users.lookup(ctx, nameOrID)
	if err != nil {
		return identity{}, err
	}
	name := cmp.Or(user.name, nameOrID)
	who := identity{env: environment{"HOME": cmp.Or(user.home, "/"), "USER": name, "LOGNAME": name}}
	if user.id != os.Geteuid() {
		who.credential, err = credentialOf(ctx, user)
	}
	return who, err
}

func credentialOf(ctx context.Context, user record) (*syscall.Credential, error) {
	if user.name == "" {
		return &syscall.Credential{Uid: uint32(user.id), Gid: noGroup}, nil
	}
	memberships, err := groupsOf(ctx, user.name)
	if err != nil {
		return nil, fmt.Errorf("listing the groups of user %q: %w", user.name, err)
	}
	return &syscall.Credential{Uid: uint32(user.id), Gid: uint32(user.group), Groups: memberships}, nil
}

// groupsOf asks id(1), since even a local user may be in a directory service's groups.
func groupsOf(ctx context.Context, name string) ([]uint32, error) {
	result, err := ask(ctx, "id", "-G", name)
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for field := range strings.FieldsSeq(string(result.Stdout)) {
		if id, ok := parseID(field); ok {
			ids = append(ids, uint32(id))
		}
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("id exited with status %d", result.ExitCode)
	}
	return ids, nil
}
