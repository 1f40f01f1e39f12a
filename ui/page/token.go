package page

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/private"
)

// Token returns the token that is kept in a state directory, and where. It makes one
// if there is none, so that a link outlasts a restart.
func Token(stateDir string) (token, path string, err error) {
	if stateDir == "" {
		return "", "", errors.New("there is no home directory to keep the page's token in: set --state-dir")
	}
	dir := filepath.Join(stateDir, "ui")
	path = filepath.Join(dir, "token")
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = private.Check(dir)
	}
	if err != nil {
		return "", "", fmt.Errorf("the page's token cannot be kept: %w", err)
	}
	content, err := os.ReadFile(path)
	if len(content) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		content = []byte(rand.Text() + "\n")
		err = atomicfile.Write(path, content)
	}
	token = strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if err == nil && !regexp.MustCompile(`^[\w.~-]{16,256}$`).MatchString(token) {
		err = fmt.Errorf("%s must hold a token of 16 to 256 letters, digits and ._~-: remove it to get a new one", path)
	}
	return token, path, err
}
