package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/secret"
)

func (dir programDir) secretHashes() string { return filepath.Join(string(dir), "secret-hashes") }

// memory returns a new one if it cannot read the program's, and says why.
func (dir programDir) memory() (*secret.Memory, error) {
	stored, err := os.ReadFile(dir.secretHashes())
	if errors.Is(err, fs.ErrNotExist) {
		return secret.NewMemory(), nil
	}
	memory := secret.NewMemory()
	if err == nil {
		err = memory.UnmarshalBinary(stored)
	}
	return memory, err
}

// recallSecrets has this process recognise the secrets that any program of the state
// directory has had, since a command may print a file that another wrote.
func (o Options) recallSecrets() {
	dirs, _ := programDirs(o.StateDir) // whoever needs the state reports what is wrong with it
	for _, dir := range dirs {
		memory, _ := dir.memory() // likewise
		memory.Share(secret.Process)
	}
}

// rememberSecrets stores the hashes of the program's secrets, if any are new.
func (s *session) rememberSecrets() {
	if s.evaluated == nil || s.evaluated.Scrubber().Count() == s.secretsSeen {
		return
	}
	s.secretsSeen = s.evaluated.Scrubber().Count()
	var err error
	if s.secrets == nil {
		s.secrets, err = s.dir.memory()
	}
	if s.secrets.Update(s.evaluated.Scrubber(), secret.Process) && s.state != nil {
		err = errors.Join(err, atomicfile.Write(s.dir.secretHashes(), s.secrets.Bytes()))
	}
	if err != nil {
		s.warn("secrets that have been replaced may not be recognised in what commands print: " + err.Error())
	}
}
