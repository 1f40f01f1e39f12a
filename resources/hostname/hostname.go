// Package hostname provides the kind hostname: the host's name, now and at boot.
package hostname

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/lines"
	"github.com/tend/tend/resources/internal/procwatch"
)

//go:embed hostname.md
var doc string

// Kinds returns the package's kind.
func Kinds() []*resource.Kind {
	names := &procwatch.File{Path: "/proc/sys/kernel/hostname"}
	return []*resource.Kind{{Name: "hostname", Doc: doc, New: func() resource.Resource { return &hostname{changes: names} }}}
}

const (
	hostnameFile = "/etc/hostname"
	maxHostname  = 64
)

var hostnameSetting = resource.Thing{Space: "setting", Name: "hostname"}

var hostLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

type hostname struct {
	Name    string `tend:"name,required" doc:"The host's name, with or without a domain."`
	Persist bool   `tend:"persist" default:"true" doc:"Also store it in /etc/hostname, for the next boot."`

	changes *procwatch.File
}

func (h *hostname) Validate() error {
	var found resource.Problems
	valid := true
	for label := range strings.SplitSeq(h.Name, ".") {
		valid = valid && hostLabel.MatchString(label)
	}
	found.If(len(h.Name) > maxHostname, "name", "it is longer than the kernel's limit of 64 characters")
	found.If(!valid, "name", "it must be labels of up to 63 letters, digits and inner dashes, with dots between them")
	return found.Err()
}

func (h *hostname) Claims() resource.Claims {
	return h.Lines().Claims(resource.Claim{Thing: hostnameSetting, Part: fsedit.LivePart, Want: h.Name})
}

func (h *hostname) Watch(w resource.Watch) {
	h.changes.Watch(w)
	if h.Persist {
		w.Target(hostnameFile)
	}
}

func (h *hostname) CheckApply(ctx context.Context, run resource.Run) error {
	return h.Lines().ConvergeWith(ctx, run, func() (*fsedit.LiveChange, error) { return renameHost(h.Name) })
}

func (h *hostname) Revert(ctx context.Context, run resource.Run) error {
	return fsedit.RevertSetting(ctx, run, hostnameSetting, h.Lines(), renameHost)
}

func (h *hostname) Lines() fsedit.Lines {
	return fsedit.Lines{Path: fsedit.StoredIn(hostnameFile, h.Persist), Name: "with the name", Field: "name", Create: &fsedit.Creation{}, Rule: lines.Rule{
		Want: []string{h.Name},
		Find: lines.Where(func(line string) bool {
			line = strings.TrimSpace(line)
			return line != "" && line[0] != '#'
		}),
	}}
}

func renameHost(want string) (*fsedit.LiveChange, error) {
	have, err := os.Hostname()
	if err != nil || have == want {
		return nil, err
	}
	return &fsedit.LiveChange{
		Diffs:     []resource.Diff{{Field: "name", Before: have, After: want}},
		Originals: []resource.Original{{Part: fsedit.LivePart, State: have}},
		Apply:     func() error { return resource.Untouched(setHostname(want)) },
		Undo:      func() error { return setHostname(have) },
	}, nil
}

func setHostname(name string) error {
	err := unix.Sethostname([]byte(name))
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("setting the host name needs root, and in a container CAP_SYS_ADMIN: %w", err)
	}
	return os.NewSyscallError("sethostname", err)
}
