package main

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// idlePeriod is how long agents get to settle, and then how long they are watched.
const idlePeriod = 5 * time.Second

const megabyte = 1_000_000

// usage is what a process holds, and the CPU it has taken.
type usage struct {
	resident, peak int // bytes
	private        int // those of the resident bytes that no file backs
	inotify        int // instances
	ticks          int
}

func (b *bench) idle() {
	size := b.scaled(mainSize)
	limits := []int{60, 130} // MB
	b.withAgents([]*site{b.site(counted, size), b.site(literal, size)}, func(agents []*agent) {
		title := "Idle agent in " + label(size)
		b.table(title, "Tool", "Resident", "Private", "Peak", "inotify instances", "CPU ticks in "+idlePeriod.String())
		for i, u := range b.idleUsage(agents) {
			b.row(agents[i].name, megabytes(u.resident), megabytes(u.private), megabytes(u.peak), u.inotify, u.ticks)
			b.target(title+": "+agents[i].name,
				fmt.Sprintf("%s, %d inotify, %d ticks", megabytes(u.resident), u.inotify, u.ticks),
				fmt.Sprintf("at most %d MB, 1 inotify, 0 ticks", limits[i]),
				u.resident <= limits[i]*megabyte && u.inotify == 1 && u.ticks == 0)
		}
	})
}

func megabytes(n int) string { return threeDigits(float64(n)/megabyte) + " MB" }

// idleUsage lets agents settle, and counts only the ticks of the period after that.
func (b *bench) idleUsage(agents []*agent) []usage {
	list := make([]usage, len(agents))
	for range 2 {
		b.pause(idlePeriod)
		for i, a := range agents {
			before := list[i].ticks
			list[i] = usageOf(a.pid)
			list[i].ticks -= before
		}
	}
	return list
}

func usageOf(pid int) usage {
	process := must(procfs.NewProc(pid))
	stat, status := must(process.Stat()), must(process.NewStatus())
	u := usage{resident: int(status.VmRSS), peak: int(status.VmHWM), private: int(status.RssAnon), ticks: int(stat.UTime + stat.STime)}
	for _, target := range must(process.FileDescriptorTargets()) {
		if target == "anon_inode:inotify" {
			u.inotify++
		}
	}
	return u
}
