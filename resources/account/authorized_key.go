package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/account/internal/keyfile"
	"github.com/tend/tend/resources/internal/admin"
)

type authorizedKey struct {
	User    string   `tend:"user,required" doc:"Who the key may log in as."`
	Key     string   `tend:"key,required" doc:"The public key, as in a .pub file: its type, its data and an optional comment."`
	Options []string `tend:"options" doc:"Restrictions as sshd spells them, such as \"no-pty\" or \"from=\\\"10.0.0.0/8\\\"\"."`
	State   string   `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the key must be in the file."`
	Path    string   `tend:"path,path" doc:"The file, if it is not .ssh/authorized_keys in the user's home."`

	host *host
}

func (a *authorizedKey) text() string { return strings.TrimSpace(strings.TrimPrefix(a.Key, "\uFEFF")) }

func (a *authorizedKey) key() publicKey {
	key, _ := parseKey(a.text())
	key.options = cmp.Or(strings.Join(a.Options, ","), key.options)
	return key
}

func (a *authorizedKey) Validate() error {
	var found admin.Problems
	key, ok := parseKey(a.text())
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
	switch {
	case strings.Contains(a.Key, "PRIVATE KEY"):
		found.If(true, "key", "this is a private key: give the public one, from the .pub file")
	case strings.ContainsFunc(a.text(), isControl):
		found.If(true, "key", "it must be one line: for several keys, use for_each")
	default:
		found.If(!ok, "key", `it is not a whole public key, such as "ssh-ed25519 AAAA... comment"`)
	}
	found.If(key.options != "" && a.Options != nil, "options", "the key has options of its own")
	for _, option := range a.Options {
		word, _ := cutWord(option + " x")
		found.If(option == "" || word != option || option[0] == '#' || strings.ContainsFunc(option, isControl),
			"options", "%q is not an option: blanks must be within double quotes, and those closed", option)
	}
	found.If(a.User == "", "user", "it is empty")
	if found != nil || a.State == absent { // a line that sshd rejects can still be removed
		return found.Err()
	}
	err := cmp.Or(key.decoded.check(), checkOptions(key.options))
	found.If(err != nil, "key", "%v", err)
	err = checkOptions(strings.Join(a.Options, ","))
	found.If(err != nil, "options", "%v", err)
	return found.Err()
}

func (a *authorizedKey) Claims() (claims engine.Claims) {
	if key := a.key(); key.data != "" && a.User != "" {
		claims.Owns = []engine.Thing{{Space: "key", Name: key.fingerprint() + " of " + cmp.Or(a.Path, a.User)}}
	}
	claims.Needs = []engine.Thing{engine.User(a.User), engine.Path(a.Path)}
	if a.Path == "" && a.User != "" {
		claims.Needs = append(claims.Needs, engine.Path(path.Join(admin.LikelyHome(a.User), defaultKeyFile)))
	}
	claims.Edits = []engine.Thing{claims.Needs[len(claims.Needs)-1]}
	return claims
}

const defaultKeyFile = ".ssh/authorized_keys"

// keyWatch lets the watch follow the home, which is known only after a look.
type keyWatch struct {
	*engine.Watch
	path string
}

func (a *authorizedKey) Watch(w *engine.Watch) {
	w.Target(passwdFile)
	w.Keep(&keyWatch{Watch: w})
}

func (a *authorizedKey) locate(run *engine.Run) (file keyfile.File, err error) {
	if file.UID, file.GID, err = proc.LookupUser(a.User); err != nil {
		return file, err
	}
	if file.Path = a.Path; a.Path == "" {
		home, err := proc.LookupHome(a.User)
		if err != nil {
			return file, err
		}
		file.Path, file.InHome = path.Join(home, defaultKeyFile), true
	}
	if w, ok := run.Kept().(*keyWatch); ok && w.path != file.Path {
		w.path = file.Path
		w.Entry(file.Path)
	}
	return file, nil
}

func (a *authorizedKey) CheckApply(_ context.Context, run *engine.Run) error {
	var want []string
	if a.State == present {
		want = []string{a.key().String()}
	}
	err := a.reach(run, want, false)
	if err != nil {
		return err
	}
	file, err := a.locate(run)
	if errors.Is(err, proc.ErrNoAccount) {
		return nil
	} else if err != nil {
		return err
	}
	return a.checkAccess(run, file)
}

func (a *authorizedKey) reach(run *engine.Run, want []string, reverting bool) error {
	file, err := a.locate(run)
	if errors.Is(err, proc.ErrNoAccount) && want == nil {
		return run.Await(engine.User(a.User)) // nobody can log in as that
	} else if err != nil {
		return err
	}
	found, err := file.Read()
	key := a.key()
	have := key.linesIn(found.Text)
	if strings.Contains(strings.Join(have, ""), "\r") {
		return fmt.Errorf("%s has lines that end in a carriage return alone, which sshd reads as one: convert them to line feeds", file.Path)
	}
	if err == nil {
		err = noteSighting(run, sighting{Existed: have != nil})
	}
	if err != nil || slices.Equal(have, want) {
		return err
	}
	if err := admin.RefuseFight(run, file.Path); err != nil && !reverting {
		return err
	}
	change := engine.Change{
		Diff:      []engine.Diff{{Field: "key", Item: file.Path, Before: strings.Join(have, "\n"), After: strings.Join(want, "\n")}},
		Originals: []engine.Original{{State: have}},
		Apply:     func() error { return a.write(run, file, want) },
	}
	if run.Sensitive("options") {
		change.Diff[0].Field = "options" // by which it is hidden
	}
	if found.Missing != keyfile.Nothing {
		change.Originals = append(change.Originals, engine.Original{Of: madeClaim(file), State: found.Missing})
	}
	return run.Change(change)
}

// madeClaim is where all the keys of a file find out that tend has made it.
func madeClaim(file keyfile.File) engine.Thing {
	return engine.Thing{Space: "key file", Name: file.Path}
}

func (a *authorizedKey) write(run *engine.Run, file keyfile.File, lines []string) error {
	var made keyfile.Missing
	saved, ok, err := run.OriginalOf(madeClaim(file))
	if ok {
		err = saved.Decode(&made)
	}
	if err != nil {
		return engine.Untouched(err)
	}
	removed := false
	run.Idle(func() {
		a.host.keys.Lock()
		defer a.host.keys.Unlock()
		removed, err = file.Edit(func(text string) string { return a.key().replaceIn(text, lines) }, made)
	})
	if removed {
		run.Forget(saved)
	}
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		err = fmt.Errorf("only root can change the keys of another user: %w", err)
	}
	return engine.Untouched(err)
}

func (a *authorizedKey) Revert(_ context.Context, run *engine.Run) error {
	saved, err := run.Originals()
	if err != nil || len(saved) == 0 {
		return err
	}
	var lines []string
	stays, err := wasThereBefore(run)
	if err = cmp.Or(err, saved[0].Decode(&lines)); err != nil {
		return err
	}
	if stays && lines == nil {
		run.Note("the key stays, since it was there before tend")
		return nil
	}
	if err = a.reach(run, lines, true); errors.Is(err, proc.ErrNoAccount) {
		run.Warn("%v, so the key is not put back", err)
		return nil
	}
	return err
}
