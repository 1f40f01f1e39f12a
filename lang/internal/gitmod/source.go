package gitmod

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const prefix = "git::"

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

// source is a module's source, taken apart.
type source struct {
	// repository is as written and remote as git needs it, both without credentials.
	repository, remote string
	dir, ref           string
	login              *login
}

// login is the credentials of an HTTP URL, and the server that they are for.
type login struct{ server, user, password string }

// key names a source in the lock file and in errors. It leaves the directory out,
// so that the modules of one repository and ref move together.
func (s source) key() string {
	if s.ref == "" {
		return prefix + s.repository
	}
	return prefix + s.repository + "?ref=" + s.ref
}

// parseSource never quotes text in an error: where it is malformed, any part may
// be a password.
func parseSource(text, baseDir string) (source, error) {
	rest, ok := strings.CutPrefix(text, prefix)
	if !ok {
		return source{}, errors.New("it lacks the " + prefix + " prefix")
	}
	if strings.ContainsFunc(rest, unicode.IsControl) {
		return source{}, errors.New("it holds a control character")
	}
	rest, query, _ := strings.Cut(rest, "?")
	scheme := schemePattern.FindString(rest)
	address, dir, _ := strings.Cut(rest[len(scheme):], "//")

	s := source{repository: scheme + address, dir: filepath.Clean(dir)}
	if !filepath.IsLocal(s.dir) {
		return source{}, errors.New("the directory after // must lie within the repository")
	}
	if err := s.parseQuery(query); err != nil {
		return source{}, err
	}
	if scheme != "" && !strings.Contains(address, "/") && strings.Contains(dir, "@") {
		return source{}, errURL // the // was a part of a password
	}
	err := s.parseRepository(baseDir)
	return s, err
}

func (s *source) parseQuery(query string) error {
	for parameter := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(parameter, "=")
		if name == "depth" {
			continue // Terraform's, and moot: no history is kept
		}
		if name != "ref" || s.ref != "" {
			return errors.New("only one ref=REF may follow the ?")
		}
		// A query's + would be a space, but versions such as v1.0+build have one.
		ref, err := url.PathUnescape(value)
		switch {
		case strings.Contains(ref, "//"):
			return errors.New("//DIR must come before ?ref=REF")
		case err != nil || ref == "" || badRefPattern.MatchString(ref):
			return errors.New("the ref is not the name of a branch, a tag or a commit")
		}
		s.ref = ref
	}
	return nil
}

func (s *source) parseRepository(baseDir string) (err error) {
	s.remote = s.repository
	switch scp := scpPattern.FindString(s.repository); {
	case s.repository == "":
		return errors.New("it names no repository")
	case strings.HasPrefix(s.repository, "-"), strings.Contains(scp, "@-"):
		return errDash
	case helperPattern.MatchString(s.repository):
		return errProtocol
	case schemePattern.MatchString(s.repository):
		return s.parseURL()
	case scp != "" && strings.Contains(s.repository[len(scp):], "@"):
		return errors.New("an address of the form user@host:path cannot hold a password or a second @")
	case scp == "" && !filepath.IsAbs(s.repository):
		s.remote, err = filepath.Abs(filepath.Join(baseDir, s.repository))
	}
	return err
}

var (
	errDash     = errors.New("a repository, user or host cannot begin with -")
	errProtocol = errors.New("the protocol must be one of " + strings.Join(protocols, ", "))
	errURL      = errors.New("the URL is malformed; percent-encode any / ? # @ or % in credentials, and any @ in the path")
)

func (s *source) parseURL() error {
	u, err := url.Parse(s.repository)
	switch {
	case err != nil:
		return errURL
	case !slices.Contains(protocols, u.Scheme):
		return errProtocol
	case u.Scheme != "file" && (u.Host == "" || u.Fragment != "" || strayAtPattern.MatchString(s.repository)):
		return errURL
	case strings.HasPrefix(u.Host, "-"), strings.HasPrefix(u.User.Username(), "-") && u.Scheme == "ssh":
		return errDash
	case u.User == nil:
		return nil
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	if strings.ContainsFunc(user+password, unicode.IsControl) {
		return errURL
	}
	// Over HTTP the user may well be a token. Over ssh it is a part of the address.
	if u.User = nil; u.Scheme == "ssh" {
		u.User = url.User(user)
	} else {
		s.login = &login{server: u.Scheme + "://" + u.Host, user: user, password: password}
	}
	s.repository, s.remote = u.String(), u.String()
	return nil
}
