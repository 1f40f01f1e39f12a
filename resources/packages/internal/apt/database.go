package apt

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/resources/packages/internal/manager"
)

// statusFile is dpkg's database, and journalDir holds what it has yet to write there.
const (
	statusFile = "/var/lib/dpkg/status"
	journalDir = "/var/lib/dpkg/updates"
)

// Read needs no process and no lock.
func (a Apt) Read() (*manager.Database, error) {
	// The journal is listed first, so that what dpkg moves out of it is not missed.
	journal, _ := filepath.Glob(journalDir + "/[0-9]*") // the pattern is valid
	status, err := os.ReadFile(statusFile)
	if err != nil {
		return nil, err
	}
	entries := parseStatus(nil, string(status))
	for _, path := range journal {
		update, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && !isLink(path) {
			return a.Read() // dpkg has just finished, and the entries so far would undo its last ones
		} else if err != nil {
			return nil, err
		}
		entries = parseStatus(entries, string(update))
	}
	native := ""
	if i := slices.IndexFunc(entries, func(p manager.Package) bool { return p.Name == "dpkg" }); i >= 0 {
		native = entries[i].Architecture
	}
	return manager.NewDatabase(native, entries, len(journal) > 0), nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func parseStatus(entries []manager.Package, text string) []manager.Package {
	for line := range strings.Lines(text) {
		if line[0] == ' ' {
			continue
		}
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if field == "Package" {
			entries = append(entries, manager.Package{Name: value})
		} else if len(entries) > 0 {
			set(&entries[len(entries)-1], field, value)
		}
	}
	return entries
}

func set(p *manager.Package, field, value string) {
	switch field {
	case "Version":
		p.Version = value
	case "Architecture":
		p.Architecture = value
	case "Provides":
		p.Provides = value
	case "Status": // what is selected, a flag, and how far it has come
		p.Held = strings.HasPrefix(value, "hold ")
		p.Leaving = strings.HasPrefix(value, "deinstall ") || strings.HasPrefix(value, "purge ")
		switch state := value[strings.LastIndexByte(value, ' ')+1:]; {
		case state == "half-installed" || strings.Contains(value, "reinstreq"):
			p.Status, p.NeedsReinstall = manager.Broken, true
		case state == "unpacked" || state == "half-configured":
			p.Status = manager.Broken
		case state == "config-files":
			p.Status = manager.ConfigFiles
		case state != "not-installed":
			p.Status = manager.Installed
		}
	}
}
