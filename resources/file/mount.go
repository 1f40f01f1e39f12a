package file

import (
	"context"
	_ "embed"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/file/internal/mounts"
	"github.com/tend/tend/resources/internal/lines"
)

//go:embed mount.md
var mountDoc string

const (
	fstabFile = "/etc/fstab"
)

var filesystemType = regexp.MustCompile(`^\w[\w.-]*$`)

type mount struct {
	Path    string   `tend:"path,required,path" doc:"The mount point. A missing directory is made."`
	State   string   `tend:"state" default:"present" oneof:"present,unmounted,absent" doc:"Present is mounted and in fstab, unmounted is only in fstab, and absent is neither."`
	Device  string   `tend:"device" doc:"What to mount, as in fstab: a device, \"UUID=...\", \"LABEL=...\", \"server:/export\", an image, a directory to bind, or \"tmpfs\". Required unless the mount is absent."`
	Type    string   `tend:"type" default:"auto" doc:"The type of filesystem, such as \"ext4\", \"nfs\" or \"tmpfs\"."`
	Options []string `tend:"options" doc:"Its options, such as [\"noexec\", \"size=64m\"] or [\"bind\", \"ro\"]."`
	Dump    int      `tend:"dump" default:"0" doc:"The fifth field of fstab."`
	Pass    int      `tend:"pass" default:"0" doc:"The sixth: when fsck checks it at boot, where 0 is never."`
	Persist bool     `tend:"persist" default:"true" doc:"Also manage its line in /etc/fstab."`

	commits *committer
	changes *procWatch
}

func (m *mount) entry() mounts.Entry {
	e := mounts.Entry{Device: m.Device, Path: m.Path, Type: m.Type, Dump: m.Dump, Pass: m.Pass}
	if len(m.Options) > 0 {
		e.Options = strings.Split(strings.Join(m.Options, ","), ",") // one element may hold several
	}
	return e
}

func (m *mount) Validate() error {
	var found problems
	e := m.entry()
	found.check(m.Path != "/" || m.State == statePresent, "state", `"/" cannot be unmounted`)
	found.check(m.Device != "" || m.State == stateAbsent, "device", `it is required unless state is "absent"`)
	found.check(isOneLine(m.Device) && !strings.HasPrefix(m.Device, "-"), "device", "it must be one line, and cannot begin with -")
	found.check(!e.IsBind() || m.Device == "" || m.Device[0] == '/', "device", "a directory to bind needs an absolute path")
	found.check(filesystemType.MatchString(m.Type), "type", `it is not a type of filesystem, such as "ext4"`)
	found.check(m.Type != "swap", "type", "swap has no mount point; manage its line in fstab with line")
	found.check(isOneLine(e.OptionList()) && !slices.Contains(e.Options, ""), "options", "an option cannot be empty or hold a line end")
	found.check(!slices.Contains(e.Options, "remount") && !slices.Contains(e.Options, "move"), "options", "remount and move are actions, and no state of a mount")
	found.check(m.Dump >= 0, "dump", "it cannot be negative")
	found.check(m.Pass >= 0, "pass", "it cannot be negative")
	return found.join()
}

func (m *mount) Claims() resource.Claims {
	c := m.Lines().Claims(resource.Claim{Thing: m.setting(), Part: livePart, Want: m.State + " " + m.entry().String()})
	if m.Path != "" && m.State == statePresent {
		c.Fills = []resource.Thing{resource.Path(m.Path)}
	}
	if m.Path != "" {
		c.Needs = append(c.Needs, place{root: m.Path}.parent().thing())
	}
	if strings.HasPrefix(m.Device, "/") && m.State == statePresent {
		c.Needs = append(c.Needs, resource.Path(filepath.Clean(m.Device)))
	}
	return c
}

func (m *mount) setting() resource.Thing { return mountAt(m.Path) }

func mountAt(path string) resource.Thing { return resource.Thing{Space: "mount", Name: path} }

func (m *mount) Watch(w resource.Watch) {
	if m.changes.watch(w); m.Persist {
		w.Target(fstabFile)
	}
}

func (m *mount) CheckApply(ctx context.Context, run resource.Run) error {
	j := job{ctx, run, m.commits, ""}
	return m.Lines().convergeWith(ctx, run, func() (*liveChange, error) {
		live, err := mounter{j, m.entry()}.plan(m.State == statePresent)
		if live == nil && m.State == statePresent || err != nil {
			return nil, err
		}
		return live, m.refuseRivals(run)
	})
}

// refuseRivals finds a mount that a link leads to the same place. The two would undo each
// other, or put that twice in fstab.
func (m *mount) refuseRivals(run resource.Run) error {
	for _, resource := range run.Neighbours().Others() {
		other, ok := resource.(*mount)
		if !ok || other.Path == m.Path || m.State != statePresent && other.State != statePresent || mountPoint(other.Path) != mountPoint(m.Path) {
			continue
		}
		rivals := run.Neighbours().Holders(other.setting())
		if len(rivals) > 0 {
			return run.Neighbours().Disagree(rivals[0], m.setting(), "its path, which is also "+other.Path)
		}
	}
	return nil
}

func (m *mount) Revert(ctx context.Context, run resource.Run) error {
	mounter := mounter{job{ctx, run, m.commits, ""}, m.entry()}
	err := mounter.unmountElsewhere()
	if err != nil {
		return err
	}
	return revertSetting(mounter.job, m.setting(), m.Lines(), mounter.returnTo)
}

// Lines puts a new line before those of the mounts within, since boot goes in order.
func (m *mount) Lines() Lines {
	e := Lines{Path: storedIn(fstabFile, m.Persist), Name: "that mount " + m.Path, Field: "fstab", Secrets: []string{"options", "device"}, Create: &Creation{}, Rule: lines.Rule{
		Same: mounts.Same,
		Find: lines.Where(func(line string) bool { return mounts.PathOf(line) == m.Path }),
		Place: func(text []string) int {
			if i := slices.IndexFunc(text, func(line string) bool { return mounts.PathOf(line) != "" && isWithin(mounts.PathOf(line), m.Path) }); i >= 0 {
				return i
			}
			return len(text)
		},
	}}
	if m.State != stateAbsent {
		e.Want = []string{m.entry().String()}
	}
	return e
}
