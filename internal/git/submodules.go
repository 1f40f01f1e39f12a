package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// MaxSubmoduleDepth bounds how deep submodules may nest.
const MaxSubmoduleDepth = 16

// ErrTooDeep is the error of submodules past [MaxSubmoduleDepth].
var ErrTooDeep = fmt.Errorf("submodules nest more than %d deep", MaxSubmoduleDepth)

// Submodule is a commit of another repository, at a path within a commit.
type Submodule struct {
	Name, Path, Commit string
	// URL is as .gitmodules has it. See [Remote.Submodule].
	URL string
}

// Submodules returns those that a recursive clone of a commit would get, by name.
func (c Client) Submodules(ctx context.Context, commit string) ([]Submodule, error) {
	declared, err := c.declaredSubmodules(ctx, commit)
	if len(declared) == 0 || err != nil {
		return nil, err
	}
	lines, err := c.Filter(ctx, nil, "ls-tree", "-r", "-d", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, line := range lines {
		rest, isLink := strings.CutPrefix(line, "160000 commit ")
		if isLink {
			id, path, _ := strings.Cut(rest, "\t")
			commits[Unquote(path)] = id
		}
	}
	var found []Submodule
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		keys := declared[name]
		s := Submodule{Name: name, Path: keys["path"], URL: keys["url"], Commit: commits[keys["path"]]}
		if s.Commit == "" || keys["update"] == "none" {
			continue
		}
		// Both become paths, the name within the git directory.
		if !isPlainPath(s.Name) || !isPlainPath(s.Path) || slices.ContainsFunc(found, s.isNamedWithin) {
			return nil, fmt.Errorf("the submodule %q has a name or path that git would refuse", name)
		}
		delete(commits, s.Path)
		found = append(found, s)
	}
	return found, nil
}

func (s Submodule) isNamedWithin(other Submodule) bool {
	return strings.HasPrefix(s.Name, other.Name+"/")
}

func isPlainPath(path string) bool {
	names := strings.Split(path, "/")
	return filepath.IsLocal(path) && !slices.Contains(names, "..") && !slices.Contains(names, ".git") && filepath.Clean(path) != "."
}

// declaredSubmodules returns the keys of each section of a commit's .gitmodules.
func (c Client) declaredSubmodules(ctx context.Context, commit string) (map[string]map[string]string, error) {
	blob, err := c.Run(ctx, "rev-parse", "--verify", "--quiet", commit+":.gitmodules")
	if errors.As(err, new(ExitError)) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	listing, err := c.Run(ctx, "config", "--no-includes", "--null", "--list", "--blob", blob)
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	declared := map[string]map[string]string{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		key, isSubmodule := strings.CutPrefix(key, "submodule.")
		dot := strings.LastIndexByte(key, '.')
		if !isSubmodule || dot < 0 {
			continue
		}
		if declared[key[:dot]] == nil {
			declared[key[:dot]] = map[string]string{}
		}
		declared[key[:dot]][key[dot+1:]] = value
	}
	return declared, nil
}

// Unquote returns a path from the form in which git lists it.
func Unquote(listed string) string {
	if !strings.HasPrefix(listed, `"`) {
		return listed
	}
	path, _ := strconv.Unquote(listed) // git's escapes are a subset of Go's
	return path
}

// Submodule returns the remote at a URL from this one's .gitmodules. It has this
// one's credentials only if it is on the same server.
func (r Remote) Submodule(url string) (Remote, error) {
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		url = relativeURL(r.Address, url)
	}
	sub, err := ParseRemote(url, r.Address)
	if err != nil {
		return Remote{}, fmt.Errorf("its URL: %w", err)
	}
	// Otherwise a server could have any repository of this host copied into a checkout.
	if sub.isLocal() && !r.isLocal() {
		return Remote{}, errors.New("a repository from the network cannot have a submodule on this host")
	}
	if sub.login == nil && r.login != nil && strings.HasPrefix(sub.Address, r.login.server+"/") {
		sub.login = r.login
	}
	return sub, nil
}

func (r Remote) isLocal() bool {
	scheme := Scheme(r.Address)
	return strings.EqualFold(scheme, "file://") || scheme == "" && !scpPattern.MatchString(r.Address)
}

// relativeURL takes the base for a directory, as git does.
func relativeURL(base, relative string) string {
	base, separator := strings.TrimRight(base, "/"), "/"
	for {
		step, rest, _ := strings.Cut(relative, "/")
		switch step {
		case ".":
		case "..":
			last := strings.LastIndexByte(base, '/')
			if last < 0 {
				last = strings.LastIndexByte(base, ':')
			}
			if last < 0 {
				return ""
			}
			base, separator = base[:last], base[last:last+1]
		default:
			return base + separator + strings.TrimSuffix(relative, "/")
		}
		relative = rest
	}
}
