// Package account has the kinds that manage local users, groups and SSH keys.
//
// They read the files in /etc themselves, and leave writing them to the shadow
// tools, which know the locks, the backups and the caches.
package account

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
)

var (
	//go:embed user.md
	userDoc string
	//go:embed group.md
	groupDoc string
	//go:embed authorized_key.md
	keyDoc string
)

const (
	present = "present"
	absent  = "absent"
)

// Kinds returns the kinds user, group and authorized_key.
func Kinds() []*resource.Kind {
	const timeout = 10 * time.Minute // a new uid means a new owner for a whole home
	h := newHost()
	return []*resource.Kind{
		{Name: "user", Doc: userDoc, Outputs: userOutputs{}, NeverPrune: true, Timeout: timeout, New: func() resource.Resource { return &user{host: h} }},
		{Name: "group", Doc: groupDoc, Outputs: groupOutputs{}, NeverPrune: true, Timeout: timeout, New: func() resource.Resource { return &group{host: h} }},
		{Name: "authorized_key", Doc: keyDoc, Upgrade: upgradeKeys, New: func() resource.Resource { return &authorizedKey{} }},
	}
}
