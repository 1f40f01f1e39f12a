package fsedit

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// plainCharacters mean the same to a shell, whether quoted or not.
const plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@~"

// CheckValidator says what is wrong with a command for [Goal.Validate], if anything is.
func CheckValidator(command resource.Command) error {
	if command.IsZero() || strings.Contains(strings.ReplaceAll(command.String(), "%%s", " "), "%s") {
		return nil
	}
	return errors.New("the command must hold %s, which stands for the file to check")
}

// validate runs the command on a candidate. No quoting of a path is right
// wherever %s may stand, as in a nested shell, so a path that would need any is
// replaced by one that leads to the same directory through /proc.
func (j job) validate(candidate place, command resource.Command) error {
	if command.IsZero() {
		return nil
	}
	path := candidate.String()
	if strings.Trim(path, plainCharacters) != "" {
		dir, err := candidate.parent().open(unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.release()
		process, err := os.Readlink("/proc/self")
		if err != nil {
			return fmt.Errorf("validate needs /proc for a path with special characters: %w", err)
		}
		path = fmt.Sprintf("/proc/%s/fd/%d/%s", process, dir.fd, candidate.name())
	}
	return j.run.Commands().Require(j.ctx, "validate", withCandidate(command, path))
}

func withCandidate(command resource.Command, path string) resource.Command {
	replacer := strings.NewReplacer("%%s", "%s", "%s", path)
	filled := resource.Command{Shell: replacer.Replace(command.Shell)}
	for _, word := range command.Argv {
		filled.Argv = append(filled.Argv, replacer.Replace(word))
	}
	return filled
}
