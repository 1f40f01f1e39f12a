package file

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
	"github.com/tend/tend/resources/internal/lines"
)

//go:embed hostname.md
var hostnameDoc string

const (
	hostnameFile = "/etc/hostname"
	maxHostname  = 64
)

var hostnameSetting = resource.Thing{Space: "setting", Name: "hostname"}

var hostLabel = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

type hostname struct {
	Name    string `tend:"name,required" doc:"The host's name, with or without a domain."`
	Persist bool   `tend:"persist" default:"true" doc:"Also store it in /etc/hostname, for the next boot."`

	changes *procWatch
}

func (h *hostname) Validate() error {
	var found problems
	valid := true
	for label := range strings.SplitSeq(h.Name, ".") {
		valid = valid && hostLabel.MatchString(label)
	}
	found.check(len(h.Name) <= maxHostname, "name", "it is longer than the kernel's limit of 64 characters")
	found.check(valid, "name", "it must be labels of up to 63 letters, digits and inner dashes, with dots between them")
	return found.join()
}

func (h *hostname) Claims() resource.Claims {
	return h.Lines().Claims(resource.Claim{Thing: hostnameSetting, Part: livePart, Want: h.Name})
}

func (h *hostname) Watch(w resource.Watch) {
	if h.changes.watch(w); h.Persist {
		w.Target(hostnameFile)
	}
}

func (h *hostname) CheckApply(ctx context.Context, run resource.Run) error {
	return h.Lines().convergeWith(ctx, run, func() (*liveChange, error) { return renameHost(h.Name) })
}

func (h *hostname) Revert(ctx context.Context, run resource.Run) error {
	return revertSetting(job{ctx, run, linesCommitter, ""}, hostnameSetting, h.Lines(), renameHost)
}

func (h *hostname) Lines() Lines {
	return Lines{Path: storedIn(hostnameFile, h.Persist), Name: "with the name", Field: "name", Create: &Creation{}, Rule: lines.Rule{
		Want: []string{h.Name},
		Find: lines.Where(func(line string) bool {
			line = strings.TrimSpace(line)
			return line != "" && line[0] != '#'
		}),
	}}
}

func renameHost(want string) (*liveChange, error) {
	have, err := os.Hostname()
	if err != nil || have == want {
		return nil, err
	}
	return &liveChange{
		diffs:     []resource.Diff{{Field: "name", Before: have, After: want}},
		originals: []resource.Original{{Part: livePart, State: have}},
		apply:     func() error { return resource.Untouched(setHostname(want)) },
		undo:      func() error { return setHostname(have) },
	}, nil
}

func setHostname(name string) error {
	err := unix.Sethostname([]byte(name))
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("setting the host name needs root, and in a container CAP_SYS_ADMIN: %w", err)
	}
	return os.NewSyscallError("sethostname", err)
}
