package node

import (
	"os"
	"strconv"
	"strings"

	"github.com/tend/tend/internal/proc"
)

// Agents with one state directory share a host's name, so a run that one of them is
// not running may be another's.

func thisProcess() string { return proc.Identify(os.Getpid()) }

func isAlive(process string) bool {
	field, _, _ := strings.Cut(process, " ")
	pid, err := strconv.Atoi(field)
	return err == nil && proc.Identify(pid) == process
}
