package proc

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// secretPrefix marks the variables that set program inputs, which may be secrets.
	secretPrefix = "TEND_VAR_"
	defaultPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

type environment map[string]string

func (c Command) environment(who identity) (environment, error) {
	env := inheritedEnvironment()
	maps.Copy(env, who.env)
	if c.Dir != "" {
		dir, err := filepath.Abs(c.Dir)
		if err != nil {
			return nil, err
		}
		env["PWD"] = dir
	}
	for name, value := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("%q cannot name an environment variable", name)
		}
		if strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("environment variable %s holds a NUL byte", name)
		}
		env[name] = value
	}
	return env, nil
}

func inheritedEnvironment() environment {
	env := environment{}
	for _, pair := range os.Environ() {
		if name, value, ok := strings.Cut(pair, "="); ok && !strings.HasPrefix(name, secretPrefix) {
			env[name] = value
		}
	}
	return env
}

// list is never nil, which package os would take for "inherit everything".
func (e environment) list() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// findProgram skips relative entries of path, so that whoever can write to the
// working directory cannot choose what root runs.
func findProgram(name, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(path, defaultPath)) {
		if program := filepath.Join(dir, name); filepath.IsAbs(dir) && isExecutable(program) {
			return program, nil
		}
	}
	return "", fmt.Errorf("not found in PATH: %w", unix.ENOENT)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func (c Command) inDir(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// checkDir exists because a failed chdir is reported as a missing program.
func checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	}
	if err != nil {
		return fmt.Errorf("working directory %s: %w", dir, bare(err))
	}
	return nil
}
