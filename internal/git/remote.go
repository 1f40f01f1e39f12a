package git

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// protocols leaves out ext and the other helpers, which run commands.
var protocols = []string{"https", "http", "ssh", "git", "file"}

var (
	schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)
	helperPattern = regexp.MustCompile(`^[a-zA-Z0-9+.-]*::`)
	// scpPattern matches [user@]host:path.
	scpPattern = regexp.MustCompile(`^([^/:@]+@)?(\[[^/]+\]|[^/:@]+):`)
	// strayAtPattern matches an @ past a URL's host, as a password with a slash leaves it.
	strayAtPattern = regexp.MustCompile(`://[^/]*/.*@`)
	// badRefPattern matches what git would take for an option, refspec, pattern or revision.
	badRefPattern = regexp.MustCompile(`^[-+/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{`)
)

// Remote is the address of a repository.
type Remote struct {
	// Shown is as written and Address as git needs it, both without credentials.
	Shown, Address string

	login *login
}

// login is the credentials of an HTTP URL, and the server that they are for.
type login struct{ server, user, password string }

// ParseRemote takes a URL, user@host:path, or a path, which starts at baseDir.
func ParseRemote(text, baseDir string) (Remote, error) {
	r := Remote{Shown: text, Address: text}
	err := r.parse(baseDir)
	return r, err
}

// Scheme returns the start of a URL, with its slashes, or nothing.
func Scheme(text string) string { return schemePattern.FindString(text) }

// IsRef reports whether git can take a text only for a branch, a tag or a commit.
func IsRef(text string) bool { return text != "" && !badRefPattern.MatchString(text) }

func (r *Remote) parse(baseDir string) (err error) {
	switch scp := scpPattern.FindString(r.Shown); {
	case strings.ContainsFunc(r.Shown, unicode.IsControl):
		return errors.New("it holds a control character")
	case r.Shown == "":
		return errors.New("it names no repository")
	case strings.HasPrefix(r.Shown, "-"), strings.Contains(scp, "@-"):
		return errDash
	case helperPattern.MatchString(r.Shown):
		return errProtocol
	case schemePattern.MatchString(r.Shown):
		return r.parseURL()
	case scp != "" && strings.Contains(r.Shown[len(scp):], "@"):
		return errors.New("an address of the form user@host:path cannot hold a password or a second @")
	case scp == "" && !filepath.IsAbs(r.Shown):
		r.Address, err = filepath.Abs(filepath.Join(baseDir, r.Shown))
	}
	return err
}

var (
	errDash     = errors.New("a repository, user or host cannot begin with -")
	errProtocol = errors.New("the protocol must be one of " + strings.Join(protocols, ", "))
	// ErrURL quotes nothing: where a URL is malformed, any part may be a password.
	ErrURL = errors.New("the URL is malformed; percent-encode any / ? # @ or % in credentials, and any @ in the path")
)

func (r *Remote) parseURL() error {
	u, err := url.Parse(r.Shown)
	switch {
	case err != nil:
		return ErrURL
	case !slices.Contains(protocols, u.Scheme):
		return errProtocol
	case u.Scheme != "file" && (u.Host == "" || u.Fragment != "" || strayAtPattern.MatchString(r.Shown)):
		return ErrURL
	case strings.HasPrefix(u.Host, "-"), strings.HasPrefix(u.User.Username(), "-") && u.Scheme == "ssh":
		return errDash
	case u.User == nil:
		return nil
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	if strings.ContainsFunc(user+password, unicode.IsControl) {
		return ErrURL
	}
	// Over HTTP the user may well be a token. Over ssh it is a part of the address.
	u.User = nil
	if u.Scheme == "ssh" {
		u.User = url.User(user)
	} else {
		r.login = &login{server: u.Scheme + "://" + u.Host, user: user, password: password}
	}
	r.Shown, r.Address = u.String(), u.String()
	return nil
}
