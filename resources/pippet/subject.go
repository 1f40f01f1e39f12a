package pippet

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/pippet/internal/receiver"
)

// This file holds what tend knows about the things behind Puppet's types.

// claimTo names a thing as tend's own kinds do, where one of them manages the same.
func claimTo(typeName, name string) resource.Thing {
	switch {
	case typeName == "file" && filepath.IsAbs(name):
		return pathClaim(name)
	case typeName == "user":
		return resource.User(name)
	case typeName == "group":
		return resource.Group(name)
	case typeName == "package":
		return resource.Package(name)
	case typeName == "service" && slices.Contains([]string{".service", ".socket", ".timer", ".path", ".mount", ".target"}, filepath.Ext(name)):
		return resource.Thing{Space: "service", Name: name}
	case typeName == "service":
		return claimTo(typeName, name+".service")
	}
	return resource.Thing{Space: "Puppet resource", Name: typeName + ":" + name}
}

// pathClaim is empty, and so ignored, for a URL or a relative path.
func pathClaim(path string) resource.Thing {
	if !filepath.IsAbs(path) {
		return resource.Thing{}
	}
	return resource.Path(filepath.Clean(path))
}

// name is what Puppet calls the namevar.
func (p *pippet) name() string {
	switch p.typeName() {
	case "file":
		return cmp.Or(p.Params.text("path"), p.Title)
	case "user", "group", "package", "service", "host":
		return cmp.Or(p.Params.text("name"), p.Title)
	}
	return p.Title
}

func (p *pippet) isSystemPackage() bool {
	return slices.Contains([]string{"", "apt", "aptitude", "dpkg", "dnf", "yum", "rpm"}, p.Params.text("provider"))
}

func (p *pippet) Claims() resource.Claims {
	if p.Type == "" || p.Title == "" {
		return resource.Claims{}
	}
	ensure, owned := p.Params.text("ensure"), claimTo(p.typeName(), p.name())
	claims := resource.Claims{Removes: ensure == "absent" || ensure == "purged"}
	need := func(claim func(string) resource.Thing, names ...string) {
		for _, name := range names {
			claims.Needs = append(claims.Needs, claim(name))
		}
	}
	need(pathClaim, p.ModulePath...)
	given := p.Params.texts
	switch p.typeName() {
	case "file":
		need(pathClaim, append(given("source"), filepath.Dir(filepath.Clean(p.name())))...)
		need(resource.User, given("owner")...)
		need(resource.Group, given("group")...)
	case "file_line":
		need(pathClaim, given("path")...)
	case "user":
		need(resource.Group, append(given("gid"), given("groups")...)...)
	case "exec":
		need(pathClaim, given("cwd")...)
		need(resource.User, given("user")...)
	case "package":
		if !p.isSystemPackage() {
			owned = claimTo(p.Params.text("provider")+" package", p.name())
		}
	}
	claims.Owns = []resource.Thing{owned}
	return claims
}

func (p *pippet) Watch(w resource.Watch) {
	w.Subscribe(func(func()) func() { return p.pool.Hold(p.ModulePath) })
	watch := func(how func(string), paths ...string) {
		for _, path := range paths {
			if filepath.IsAbs(path) {
				how(filepath.Clean(path))
			}
		}
	}
	watch(w.Tree, p.WatchPaths...)
	given := p.Params.texts
	switch p.typeName() {
	case "file":
		how := w.Target
		if recurse := fmt.Sprint(p.Params.Values["recurse"]); recurse == "true" || recurse == "remote" {
			how = w.Tree
		}
		watch(how, append(given("source"), p.name())...)
	case "file_line":
		watch(w.Target, given("path")...)
	case "exec":
		watch(w.Target, given("creates")...)
	case "host":
		watch(w.Target, cmp.Or(p.Params.text("target"), "/etc/hosts"))
	case "package":
		watch(w.Target, "/var/lib/dpkg/status")
	case "user":
		watch(w.Target, "/etc/passwd", "/etc/shadow", "/etc/group")
	case "group":
		watch(w.Target, "/etc/group", "/etc/gshadow")
	}
}

// pathsOf returns the files that changes are about, as far as Puppet names them.
func (p *pippet) pathsOf(given params, changes []receiver.Change) (paths []string) {
	for _, c := range changes {
		typeName, name, inner := strings.Cut(c.Name, ":")
		switch {
		case inner && typeName == "file":
			paths = append(paths, name)
		case inner:
		case p.typeName() == "file":
			paths = append(paths, cmp.Or(given.text("path"), p.Title))
		case p.typeName() == "file_line":
			paths = append(paths, given.text("path"))
		case p.typeName() == "host":
			paths = append(paths, cmp.Or(given.text("target"), "/etc/hosts"))
		}
	}
	for i, path := range paths {
		paths[i] = pathClaim(path).Name
	}
	slices.Sort(paths)
	return slices.Compact(slices.DeleteFunc(paths, func(path string) bool { return path == "" }))
}
