// Package unicodepath finds files whose names a program cannot spell. The language
// composes the accents of every string (NFC), while a name on disk may have them as
// characters of their own, as those from macOS often do.
package unicodepath

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Find returns a clean path as the disk spells it. A name that exists as it is given,
// or in no form, stays as it is.
func Find(path string) string {
	if isASCII(path) || exists(path) {
		return path
	}
	dir, name := Find(filepath.Dir(path)), filepath.Base(path)
	given, decomposed := filepath.Join(dir, name), filepath.Join(dir, norm.NFD.String(name))
	switch {
	case isASCII(name) || exists(given):
		return given
	case exists(decomposed): // the usual case needs no listing
		return decomposed
	}
	entries, _ := os.ReadDir(dir) // whoever uses the path reports what is wrong with it
	for _, entry := range entries {
		if norm.NFC.String(entry.Name()) == name {
			return filepath.Join(dir, entry.Name())
		}
	}
	return given
}

// Like returns a path with its last names spelt as in another that ends in the same.
func Like(path, model string) string {
	if isASCII(path) {
		return path
	}
	names, spelt := strings.Split(path, "/"), strings.Split(model, "/")
	for i, j := len(names)-1, len(spelt)-1; min(i, j) >= 0 && norm.NFC.String(names[i]) == norm.NFC.String(spelt[j]); i, j = i-1, j-1 {
		names[i] = spelt[j]
	}
	return strings.Join(names, "/")
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
