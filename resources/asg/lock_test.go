package asg

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/agent"
)

func TestTendsThatStartTogetherRollOnce(t *testing.T) {
	for _, stale := range []int{0, 4} {
		t.Run(fmt.Sprint("stale by ", stale), func(t *testing.T) {
			r := serving(t)
			r.aws.Stale, r.timing.lease, r.timing.renewPeriod = stale, time.Hour, 20*time.Millisecond
			r.aws.Settle()
			r.declare(version("2"), inTwos)
			r.aws.Do(func() { r.aws.Calls = nil })
			var tends sync.WaitGroup
			for range 3 {
				r.forget()
				options := r.options()
				tends.Go(func() {
					_, err := agent.Apply(t.Context(), options)
					if err != nil {
						t.Error(err, r.log())
					}
				})
			}
			tends.Wait()
			r.expectUnharmed("1..3=3 [2 2 2]")
			r.equal("instances", r.ids(), "[i-0004 i-0005 i-0006]")
			r.equal("terminations", len(r.calls("Terminate")), 3)
			r.equal("a lock is left", strings.Contains(fmt.Sprint(r.web().Tags), lockTagPrefix), false)
		})
	}
}

func TestAKilledTendNeedNotWaitForItsOwnLock(t *testing.T) {
	r := serving(t)
	r.timing.lease = time.Hour
	r.declare(version("2"), inTwos).kill(atSecondDrain())
	r.apply()
	r.expectUnharmed("1..3=3 [2 2 2]")
}

func TestARollStopsWithoutItsLock(t *testing.T) {
	r := serving(t)
	r.aws.Delay, r.timing.renewDeadline = 1<<20, 200*time.Millisecond
	r.declare(version("2"), inTwos).fails(agent.Apply, "lock could not be renewed")
}
