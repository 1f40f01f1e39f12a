package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

// Memory lets a later process recognise a program's secrets after they have been replaced,
// and the lines that were no secret. It holds only salted hashes.
type Memory struct {
	salt   salt
	hashes []hash // oldest first
}

type salt [16]byte

// hash stands for a text. Its fields are exported for package binary.
type hash struct {
	Digest [12]byte
	// Rolling can be computed for every position of a text in one pass.
	Rolling, Length uint16
	// Reach is zero for a public line.
	Reach reach
}

// maxFormer is how many hashes are kept beside those of the present texts.
const maxFormer = 20_000

// NewMemory returns an empty one.
func NewMemory() *Memory {
	m := &Memory{}
	_, _ = rand.Read(m.salt[:]) // it never fails
	return m
}

// UnmarshalBinary reads what [Memory.Bytes] returned.
func (m *Memory) UnmarshalBinary(stored []byte) error {
	size := binary.Size(hash{})
	if len(stored) < len(m.salt) || (len(stored)-len(m.salt))%size != 0 {
		return errors.New("the file of their hashes is damaged")
	}
	stored = stored[copy(m.salt[:], stored):]
	m.hashes = make([]hash, len(stored)/size)
	_, err := binary.Decode(stored, binary.LittleEndian, m.hashes)
	return err
}

// Share has a scrubber recognise all that is in the memory, unless [Memory.Update] keeps
// it informed.
func (m *Memory) Share(with *Scrubber) {
	if len(m.hashes) > 0 {
		with.recall(m.salt, m.hashes, false)
	}
}

// Bytes returns the memory as it is stored.
func (m *Memory) Bytes() []byte {
	stored, _ := binary.Append(slices.Clone(m.salt[:]), binary.LittleEndian, m.hashes) // all fields have a fixed size
	return stored
}

// Update adds what a program's own scrubber knows, and reports whether any of it was new.
// It has the other scrubber recognise all the rest.
func (m *Memory) Update(own, other *Scrubber) (grew bool) {
	present := own.hashes(m.salt)
	known := len(m.hashes)
	m.hashes = slices.DeleteFunc(m.hashes, func(h hash) bool { return present[h] })
	grew = len(m.hashes)+len(present) > known
	m.hashes = m.hashes[max(0, len(m.hashes)-maxFormer):]
	other.recall(m.salt, m.hashes, true)
	for h := range present {
		m.hashes = append(m.hashes, h)
	}
	return grew
}

func (s *Scrubber) hashes(with salt) map[hash]bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := make(map[hash]bool, len(s.index.texts)+len(s.public))
	for text, where := range s.index.texts {
		all[hash{Digest: with.digest(text), Rolling: top(roll(text)), Length: uint16(len(text)), Reach: where}] = true
	}
	for line := range s.public {
		all[hash{Digest: with.digest(line)}] = true
	}
	return all
}

func (s salt) digest(text string) [12]byte {
	sum := sha256.Sum256(append(s[:], text...))
	return [12]byte(sum[:])
}

// The rolling hash is Rabin and Karp's.
const base = 0x9e3779b97f4a7c15

func roll(text string) (sum uint64) {
	for i := range len(text) {
		sum = (sum + uint64(text[i])) * base
	}
	return sum
}

func top(sum uint64) uint16 { return uint16(sum >> 48) }

// former finds the texts that a memory has and its program no longer does.
type former struct {
	salt    salt
	secrets map[[12]byte]reach
	public  map[[12]byte]bool
	windows []*window
	// updated says that the program runs in this process.
	updated bool
}

// A window is all the secrets of one length.
type window struct {
	length int
	// power is the weight of the byte that leaves it.
	power   uint64
	reach   reach
	rolling filter
}

func (s *Scrubber) recall(with salt, hashes []hash, updated bool) {
	f := &former{salt: with, updated: updated, secrets: map[[12]byte]reach{}, public: map[[12]byte]bool{}}
	windows := map[uint16]*window{}
	for _, h := range hashes {
		if h.Reach == 0 {
			f.public[h.Digest] = true
			continue
		}
		w := windows[h.Length]
		if w == nil {
			w = &window{length: int(h.Length), power: 1}
			for range w.length {
				w.power *= base
			}
			windows[h.Length], f.windows = w, append(f.windows, w)
		}
		w.rolling.add(h.Rolling)
		w.reach, f.secrets[h.Digest] = max(w.reach, h.Reach), max(f.secrets[h.Digest], h.Reach)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.former[with]; old != nil && old.updated && !updated {
		return
	}
	if s.former == nil {
		s.former = map[salt]*former{}
	}
	s.former[with] = f
}

func (f *former) find(text string, where reach) (found []span) {
	for _, w := range f.windows {
		if w.length > len(text) || w.reach < where {
			continue
		}
		sum := roll(text[:w.length])
		for start, end := 0, w.length; ; start, end = start+1, end+1 {
			if w.rolling.has(top(sum)) && f.secrets[f.salt.digest(text[start:end])] >= where {
				found = append(found, span{start, end})
			}
			if end == len(text) {
				break
			}
			sum = (sum - uint64(text[start])*w.power + uint64(text[end])) * base
		}
	}
	return found
}

// wasPublic reports whether a line is known to have been made without any secret.
func (s *Scrubber) wasPublic(line string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, f := range s.former {
		if f.public[f.salt.digest(line)] {
			return true
		}
	}
	return s.public[line]
}
