package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// An identifier names one process for good, where a pid may be given out again.
type identifier struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

type process struct {
	identifier
	parent, session int
	zombie          bool
}

// readProcess reads the fields of proc_pid_stat(5), which it numbers from the state, the third.
func readProcess(pid int) (p process, ok bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 20 {
		return p, false
	}
	p.PID, p.zombie = pid, string(fields[0]) == "Z"
	p.parent, _ = strconv.Atoi(string(fields[1]))
	p.session, _ = strconv.Atoi(string(fields[3]))
	p.Start, _ = strconv.ParseUint(string(fields[19]), 10, 64)
	return p, true
}

// pids lists all processes, which needs /proc.
func pids() (all []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, pid)
		}
	}
	return all, err
}

// processes lists those that live. Without /proc there are none.
func processes() (living []process) {
	all, _ := pids()
	for _, pid := range all {
		if p, ok := readProcess(pid); ok && !p.zombie {
			living = append(living, p)
		}
	}
	return living
}

func (id identifier) runs() bool {
	now, ok := readProcess(id.PID)
	return ok && now.identifier == id && !now.zombie
}

// Identify returns a text that tells a process from any other that has had its pid, in
// any boot. It is empty for one that is dead.
func Identify(pid int) string {
	p, ok := readProcess(pid)
	if !ok || p.zombie {
		return ""
	}
	boot, _, _ := strings.Cut(kernelID(), " ")
	return fmt.Sprint(pid, " ", p.Start, " ", boot)
}

// isAlive reports whether pid exists and is not a zombie.
func isAlive(pid int) bool {
	p, ok := readProcess(pid)
	return ok && !p.zombie
}
