package history

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// segments is about how many files a full ring has. It drops one at a time.
const segments = 16

// ring is a directory of numbered files of lines. Readers need no lock: a line that a
// crash or a write under way has cut is one that they cannot decode.
type ring string

type segment struct {
	number int
	size   int64
}

func (r ring) path(s segment) string {
	return filepath.Join(string(r), fmt.Sprintf("%08d.jsonl", s.number))
}

// list returns the segments, oldest first.
func (r ring) list() (list []segment, err error) {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		number, bad := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".jsonl"))
		if info, gone := entry.Info(); bad == nil && gone == nil {
			list = append(list, segment{number, info.Size()})
		}
	}
	slices.SortFunc(list, func(a, b segment) int { return a.number - b.number })
	return list, err
}

// append adds lines, and drops the oldest beyond the limit. It syncs nothing, since on
// most filesystems the next repair would wait for that.
func (r ring) append(lines []byte, limit int64) error {
	if len(lines) == 0 {
		return nil
	}
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	list, err := r.list()
	for full := limit/segments + 1; len(lines) > 0 && err == nil; {
		if len(list) == 0 {
			list = []segment{{}}
		} else if last := list[len(list)-1]; last.size >= full {
			list = append(list, segment{number: last.number + 1})
		}
		last := &list[len(list)-1]
		end := int(min(full-last.size, int64(len(lines)))) - 1
		end += bytes.IndexByte(lines[end:], '\n') + 1
		if err = r.write(last, lines[:end]); err == nil {
			list, err = r.trim(list, limit)
		}
		lines = lines[end:]
	}
	return err
}

func (r ring) write(s *segment, lines []byte) error {
	file, err := os.OpenFile(r.path(*s), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	_, _ = file.ReadAt(last, s.size-1)
	if last[0] != '\n' { // an empty file has no cut line
		lines = slices.Concat([]byte{'\n'}, lines)
	}
	written, err := file.Write(lines)
	s.size += int64(written)
	return errors.Join(err, file.Close())
}

func (r ring) trim(list []segment, limit int64) ([]segment, error) {
	var total int64
	for _, s := range list {
		total += s.size
	}
	for ; total > limit && len(list) > 1; list = list[1:] {
		if err := os.Remove(r.path(list[0])); err != nil {
			return list, err
		}
		total -= list[0].size
	}
	return list, nil
}

// backward visits the lines that hold a text, newest first, until visit returns false.
func (r ring) backward(text []byte, visit func(line []byte) bool) error {
	list, err := r.list()
	for _, s := range slices.Backward(list) {
		data, err := os.ReadFile(r.path(s))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for len(data) > 0 {
			start := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1
			if bytes.Contains(data[start:], text) && !visit(data[start:]) {
				return nil
			}
			data = data[:start]
		}
	}
	return err
}
