package stage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/lang"
)

// Pin is a module from git, as it was bundled.
type Pin struct {
	// Source is a hash of the argument, which may hold a password.
	Source     string `json:"source"`
	Repository string `json:"repository"`
	Ref        string `json:"ref,omitempty"`
	Commit     string `json:"commit"`
	// Dir is the module's directory in the manifest.
	Dir string `json:"dir"`
}

func sourceID(source string) string {
	sum := sha256.Sum256([]byte(source))
	return hex.EncodeToString(sum[:8])
}

type modules struct {
	resolver *lang.GitModules
	layout   *layout
	keep     bool
	pins     []Pin
	// tops holds the directory in the manifest of each repository and ref.
	tops map[[2]string]string
}

func newModules(o Options, l *layout) *modules {
	options := lang.GitOptions{CacheDir: o.ModuleCache, LockDir: l.dir, Program: filepath.Join(l.dir, l.file), Upgrade: o.UpgradeModules}
	if o.KeepModules {
		options.Kept = o.Previous.pinned
	}
	return &modules{resolver: lang.NewGitModules(options), layout: l, keep: o.KeepModules, tops: map[[2]string]string{}}
}

// pinned returns the commit of a ref, or if the ref is new, the one that the
// repository had. It is empty if there was none, or several.
func (s Staged) pinned(repository, ref string) string {
	var commits []string
	for _, pin := range s.Pins {
		if pin.Repository == repository && pin.Ref == ref {
			return pin.Commit
		} else if pin.Repository == repository && !slices.Contains(commits, pin.Commit) {
			commits = append(commits, pin.Commit)
		}
	}
	if len(commits) == 1 {
		return commits[0]
	}
	return ""
}

func (m *modules) fetch(ctx context.Context, source string) (string, error) {
	found, err := m.resolver.Locate(ctx, source)
	if err != nil {
		return "", err
	}
	top := m.topOf(found.Repository, found.Ref)
	m.layout.checkouts[virtualTop+"/"+top] = found.Root
	pin := Pin{sourceID(source), found.Repository, found.Ref, found.Commit, top + strings.TrimPrefix(found.Dir, found.Root)}
	if !slices.Contains(m.pins, pin) {
		m.pins = append(m.pins, pin)
	}
	return virtualTop + "/" + pin.Dir, nil
}

// topOf names a checkout after its repository alone, so that a new version moves no path.
func (m *modules) topOf(repository, ref string) string {
	key := [2]string{repository, ref}
	if m.tops[key] == "" {
		name, others := strings.TrimSuffix(path.Base(strings.ReplaceAll(repository, ":", "/")), ".git"), 0
		for other := range m.tops {
			if other[0] == repository {
				others++
			}
		}
		m.tops[key] = fmt.Sprintf("%s/%s-%.6s", gitDir, name, sourceID(fmt.Sprint(repository, others)))
	}
	return m.tops[key]
}

// describe returns a source without its credentials, and with its commit.
func (m *modules) describe(source string) string {
	i := slices.IndexFunc(m.pins, func(p Pin) bool { return p.Source == sourceID(source) })
	if i < 0 {
		return source
	}
	pin := m.pins[i]
	text := "git::" + pin.Repository
	if parts := strings.SplitN(pin.Dir, "/", 3); len(parts) == 3 {
		text += "//" + parts[2]
	}
	if pin.Ref != "" {
		text += "?ref=" + pin.Ref
	}
	return fmt.Sprintf("%s (%.12s)", text, pin.Commit)
}

// saveLock leaves the file alone when the pins are those of the previous revision.
func (m *modules) saveLock() error {
	if m.keep {
		return nil
	}
	return m.resolver.SaveLock()
}
