package puppetnode

import (
	"maps"
	"slices"
	"time"

	"github.com/tend/tend/resources/puppetnode/internal/job"
)

// memo is what the journal keeps. It is written at the start and the end of a job:
// in between, the requests and results tell how far that has come.
type memo struct {
	// Digest is that of the arguments which the statuses are true of.
	Digest string                `json:"digest"`
	Status map[string]job.Status `json:"status"`
	// Ran is when the last job for all hosts ended.
	Ran      time.Time `json:"ran,omitzero"`
	Job      *openJob  `json:"round,omitempty"`
	Cooldown cooldown  `json:"respite,omitzero"`
	// Owed says that a refresh came during the job, which does not cover it.
	Owed bool `json:"owed,omitempty"`
}

// cooldown keeps the hosts whose failed runs max_failures allows from running at every
// check. It binds only the process that gave it, so the next apply tries them again.
type cooldown struct {
	Hosts   []string  `json:"hosts"`
	Until   time.Time `json:"until"`
	Process string    `json:"process"`
}

// openJob is a job that has begun, and whose outcome the cluster has yet to hear.
type openJob struct {
	ID       string    `json:"id"`
	Deadline time.Time `json:"deadline"`
	// Refresh is the mark of the refresh that it covers, if any.
	Refresh string `json:"refresh,omitempty"`
}

// due returns the hosts that lack a successful run, and have no cooldown.
func (m *memo) due(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		return m.Status[host] == job.Ready || m.isCoolingDown(host)
	})
}

func (m *memo) isCoolingDown(host string) bool {
	return m.Status[host] != "" && slices.Contains(m.Cooldown.Hosts, host)
}

// keepOnly forgets the hosts that have left, so that one that returns is new.
func (m *memo) keepOnly(sorted []string) {
	maps.DeleteFunc(m.Status, func(host string, _ job.Status) bool {
		_, stays := slices.BinarySearch(sorted, host)
		return !stays
	})
}

// record takes the outcomes. A run that has none was stopped.
func (m *memo) record(states map[string]job.State) {
	for host, state := range states {
		m.Status[host] = state.Status
		if state.Status == job.Pending || state.Status == job.Deploying {
			m.Status[host] = job.Error
		}
	}
}
