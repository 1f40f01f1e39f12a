package account

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/account/internal/keyfile"
)

// checkAccess looks for what, beside the key's line, decides whether sshd lets it in.
func (a *authorizedKey) checkAccess(run resource.Run, file keyfile.File) error {
	if a.State == present {
		warnOfModes(run, file)
	}
	key := a.key()
	if !file.InHome || a.State == present && key.options == "" {
		return nil
	}
	file.Path += "2"
	second, _ := file.Read() // it is often a link to the first, and none of tend's business
	for _, line := range key.linesIn(second.Text) {
		other, _ := parseKey(line)
		if a.State == absent || other.options != key.options {
			return fmt.Errorf("the key is also in %s, by which sshd lets it in: remove it there", file.Path)
		}
	}
	return nil
}

// warnOfModes only warns, since StrictModes may be off. To narrow the modes instead
// would bring to life whatever keys others have put in the file.
func warnOfModes(run resource.Run, file keyfile.File) {
	paths := []string{file.Path, path.Dir(file.Path)}
	if file.InHome {
		paths = append(paths, path.Dir(paths[1]))
	}
	for i, name := range paths {
		var info unix.Stat_t
		err := unix.Stat(name, &info)
		if err != nil {
			continue
		}
		owned, ownGroup := int(info.Uid) == file.UID, int(info.Gid) == file.GID
		needed := uint32(unix.S_IXOTH)
		if i == 0 {
			needed = unix.S_IROTH
		}
		switch {
		case !owned && info.Uid != 0:
			run.Warn("sshd ignores the key while %s belongs to another user", name)
		case info.Mode&unix.S_IWOTH != 0 || info.Mode&unix.S_IWGRP != 0 && !ownGroup:
			run.Warn("sshd ignores the key while others can write to %s", name)
		case !owned && file.UID != 0 && info.Mode&(needed|needed<<3) == 0:
			run.Warn("sshd ignores the key while its user cannot read %s", name)
		}
	}
}
