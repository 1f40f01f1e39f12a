package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/admin"
)

const (
	passwdFile = "/etc/passwd"
	groupFile  = "/etc/group"
	shadowFile = "/etc/shadow"
)

// host is what the resources share.
type host struct {
	passwd, groups, shadow admin.Snapshot[table]
	// tools admits one change at a time, since the tools wait for each other by the second.
	tools sync.Mutex
}

// table has the fields of each line of a file, by the first.
type table map[string][]string

func newHost() *host {
	h := &host{}
	h.passwd.Paths, h.passwd.Read = []string{passwdFile}, func() (table, error) { return readTable(passwdFile, 7) }
	h.groups.Paths, h.groups.Read = []string{groupFile}, func() (table, error) { return readTable(groupFile, 4) }
	h.shadow.Paths, h.shadow.Read = []string{shadowFile}, func() (table, error) { return readTable(shadowFile, 2) }
	return h
}

func readTable(path string, columns int) (table, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only root can read %s: %w", path, fs.ErrPermission)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseTable(string(text), columns), nil
}

func parseTable(text string, columns int) table {
	rows := table{}
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(fields) >= columns && rows[fields[0]] == nil {
			rows[fields[0]] = fields
		}
	}
	return rows
}

// call is one run of a tool. Values go in as --option=value or on standard input,
// and names after "--", so that none can be taken for an option.
type call struct {
	argv  []string
	stdin string
}

func tool(name string, options []string, account string) call {
	return call{argv: append(append([]string{name}, options...), "--", account)}
}

// perform makes the calls in order. A tool may fail after it has written an account,
// so only the files can tell that nothing has changed.
func (h *host) perform(ctx context.Context, run resource.Run, calls ...call) error {
	err := admin.NeedRoot("users and groups")
	if err != nil {
		return err
	}
	untouched := false
	run.Worker().Idle(func() {
		h.tools.Lock()
		defer h.tools.Unlock()
		before := accountFiles()
		for i := 0; err == nil && i < len(calls); i++ {
			_, err = admin.Run(ctx, proc.Command{Argv: calls[i].argv, Stdin: calls[i].stdin})
		}
		untouched = err != nil && ctx.Err() == nil && accountFiles() == before
	})
	err = admin.Explain(run, err)
	if untouched {
		return resource.Untouched(err)
	}
	return err
}

func accountFiles() (contents [3]string) {
	for i, path := range []string{passwdFile, groupFile, shadowFile} {
		text, _ := os.ReadFile(path) // a missing file is one more version
		contents[i] = string(text)
	}
	return contents
}

const invalidName = "%q is not an account's name: that has at most 32 letters, digits and ._-, is no number, and does not start with - or ."

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return len(name) <= 32 && !isNumber(name) && strings.IndexAny(name, "-.$") != 0 &&
		strings.Trim(strings.TrimSuffix(name, "$"), allowed) == ""
}

// isNumber is also true of the empty text.
func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func isID(id *int) bool { return id == nil || *id >= 0 && int64(*id) < math.MaxUint32 }

// noteSighting remembers whether an account was there when tend first looked. Such
// a one is not tend's to remove, even if tend has had to make it again.
func noteSighting(run resource.Run, found sighting) error {
	if known, err := run.State().Recall(new(sighting)); err != nil || known {
		return err
	}
	return run.State().Remember(found)
}

type sighting struct {
	Existed    bool     `json:"existed"`
	Unfinished homeWork `json:"unfinished,omitzero"`
}

func wasThereBefore(run resource.Run) (bool, error) {
	var found sighting
	_, err := run.State().Recall(&found)
	return found.Existed && !run.Cause().Undoing, err
}
