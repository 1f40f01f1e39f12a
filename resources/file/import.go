package file

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/schema"
)

// largestImport is the most content that is written into a program.
const largestImport = 1 << 20

func (f *file) Import(_ context.Context, path string) (found resource.Imported, err error) {
	have, err := findToImport(path, &f.Path)
	if err == nil && have.kind == linkKind {
		f.Follow = true
		have, err = locate(f.Path, true)
	}
	if err == nil {
		err = have.mustBe(fileKind)
	}
	if err != nil {
		return found, err
	}
	found.Label = filepath.Base(f.Path)
	f.Mode, f.Owner, f.Group = have.attributes.arguments()
	content, err := readAtMost(have.at.root, largestImport+1)
	switch {
	case err != nil:
		return found, err
	case len(content) > largestImport:
		found.Notes = []string{"the content is left out, since it is over 1 MiB: keep a copy, and name that in source"}
	case schema.IsText(content) && !strings.Contains(content, "\x00"):
		f.Content = &content
	default:
		f.ContentBase64 = new(base64.StdEncoding.EncodeToString([]byte(content)))
	}
	if *f.Mode&unix.S_IROTH == 0 {
		found.Sensitive = f.contentArguments()
	}
	return found, nil
}

func (d *directory) Import(_ context.Context, path string) (resource.Imported, error) {
	have, err := findToImport(path, &d.Path)
	if err != nil {
		return resource.Imported{}, err
	}
	d.Mode, d.Owner, d.Group = have.attributes.arguments()
	return resource.Imported{Label: filepath.Base(d.Path)}, have.mustBe(directoryKind)
}

func findToImport(path string, absolute *string) (_ entry, err error) {
	if *absolute, err = filepath.Abs(path); err != nil {
		return entry{}, err
	}
	return locate(*absolute, false)
}

func (e entry) mustBe(want kind) error {
	switch e.kind {
	case want:
		return nil
	case absentKind:
		return fmt.Errorf("%s does not exist", e.at)
	}
	return fmt.Errorf("%s is a %s", e.at, e.kind)
}

// arguments names the owner and the group, if they have names.
func (a attributes) arguments() (_ *mode, owner, group string) {
	owner, group = a.format(ownerID), a.format(groupID)
	if named, err := user.LookupId(owner); err == nil {
		owner = named.Username
	}
	if named, err := user.LookupGroupId(group); err == nil {
		group = named.Name
	}
	return new(mode(a[modeBits])), owner, group
}

func readAtMost(path string, limit int64) (string, error) {
	opened, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = opened.Close() }()
	content, err := io.ReadAll(io.LimitReader(opened, limit))
	return string(content), err
}
