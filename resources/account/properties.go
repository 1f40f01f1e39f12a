package account

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/secret"
)

// properties describe a user as it is, was or should be, under the names of the
// arguments, and with one entry for each group. They are nil for a user who does
// not exist, and are stored in the journal.
type properties map[string]string

const (
	passwordField = "password_hash"
	// memberOf starts the key for a group. Its value is member, or empty.
	memberOf = "groups/"
	member   = "member"
)

func (p properties) keys() []string { return slices.Sorted(maps.Keys(p)) }

func (p properties) groups() (names []string) {
	for _, key := range p.keys() {
		if name, ok := strings.CutPrefix(key, memberOf); ok && p[key] == member {
			names = append(names, name)
		}
	}
	return names
}

// unlike returns those that differ from what there is.
func (p properties) unlike(have properties) properties {
	changes := maps.Clone(p)
	maps.DeleteFunc(changes, func(key, value string) bool { return have[key] == value })
	return changes
}

func (p properties) with(changes properties) properties {
	all := properties{}
	maps.Copy(all, p)
	maps.Copy(all, changes)
	return all
}

func (p properties) diffs(have properties) (diffs []resource.Diff) {
	for _, key := range p.keys() {
		diff := resource.Diff{Before: have[key], After: p[key]}
		diff.Field, diff.Item, _ = strings.Cut(key, "/")
		if key == passwordField {
			diff.Before, diff.After = secret.Placeholder, secret.Placeholder
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

// options spell the changes for useradd and usermod, but for the password.
func (p properties) options(have properties) (options []string) {
	names := map[string]string{"uid": "--uid", "group": "--gid", "comment": "--comment", "home": "--home", "shell": "--shell"}
	if have == nil {
		names["home"] = "--home-dir"
	}
	for _, key := range p.keys() {
		if name := names[key]; name != "" {
			options = append(options, name+"="+p[key])
		}
	}
	if groups := have.with(p).groups(); !slices.Equal(groups, have.groups()) {
		options = append(options, "--groups="+strings.Join(groups, ","))
	}
	return options
}

func (p properties) outputs() userOutputs {
	return userOutputs{ID: number(p["uid"]), GroupID: number(p["group"]), HomeDir: new(p["home"])}
}

func number(text string) *int {
	if n, err := strconv.Atoi(text); err == nil {
		return &n
	}
	return nil
}

func numeral(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}
