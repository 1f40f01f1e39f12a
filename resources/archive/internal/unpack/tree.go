package unpack

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

// A tree is what unpacking the entries so far would leave.
type tree struct {
	members map[string]*Member
	// filled has the directories that are not empty.
	filled map[string]bool
}

func newTree() tree { return tree{members: map[string]*Member{}, filled: map[string]bool{}} }

// place lets a later entry replace an earlier one, as tar does.
func (t tree) place(m *Member) error {
	links := 0
	dir, err := t.directory(path.Dir(m.Name), &links)
	if err != nil {
		return err
	}
	m.Name = path.Join(dir, path.Base(m.Name))
	switch {
	case len(m.Name) > maxPathLength:
		return errors.New("no file can have such a name")
	case t.filled[m.Name] && !m.Mode.IsDir():
		return errors.New("the archive has it both as a directory and as something else")
	}
	t.members[m.Name], t.filled[dir] = m, true
	return nil
}

// directory makes one that is missing, and returns its name without links. As tar
// does, it follows only those links of the archive that lead downwards.
func (t tree) directory(name string, links *int) (string, error) {
	known := t.members[name]
	if name == "." || known != nil && known.Mode.IsDir() {
		return name, nil
	}
	parent, err := t.directory(path.Dir(name), links)
	if err != nil {
		return "", err
	}
	name = path.Join(parent, path.Base(name))
	known = t.members[name]
	switch {
	case known == nil && len(name) <= maxPathLength:
		t.members[name], t.filled[parent] = &Member{Name: name, Mode: fs.ModeDir | 0o755}, true
		return name, nil
	case known == nil:
		return "", errors.New("no file can have such a name")
	case known.Mode.IsDir():
		return name, nil
	case known.Mode.Type() != fs.ModeSymlink:
		return "", fmt.Errorf("it lies below %.200q, which is a file", name)
	}
	*links++
	target := path.Join(parent, known.Target)
	isListed := target == "." || t.members[target] != nil
	if path.IsAbs(known.Target) || slices.Contains(strings.Split(known.Target, "/"), "..") || !isListed || *links > maxLinks {
		return "", fmt.Errorf("it lies below %.200q, a link that does not lead down to a directory of the archive", name)
	}
	return t.directory(target, links)
}
