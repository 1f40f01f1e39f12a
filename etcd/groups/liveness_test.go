package groups

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/etcd"
)

// In these stories the hosts a, b, c... are live (+), missing (-) or forgotten ( ) at
// some second. They are then live (L), away (A), awaited (W) or lost (.).
func TestRoll(t *testing.T) {
	type moment struct {
		second      int
		hosts, want string
	}
	for name, story := range map[string][]moment{
		"one of two is given up":      {{0, "++", "LL"}, {1, "+-", "LA"}, {11, "+-", "LA"}, {12, "+-", "L."}},
		"a return starts afresh":      {{0, "++", "LL"}, {1, "+-", "LA"}, {5, "++", "LL"}, {9, "+-", "LA"}, {19, "+-", "LA"}},
		"a third is no freeze":        {{0, "++++++", "LLLLLL"}, {1, "++++--", "LLLLAA"}, {12, "++++--", "LLLL.."}},
		"losses in a third of a TTL":  {{0, "+++", "LLL"}, {1, "++-", "LLA"}, {11, "+--", "LWW"}, {999, "+--", "LWW"}},
		"losses far apart":            {{0, "+++", "LLL"}, {1, "++-", "LLA"}, {12, "++-", "LL."}, {13, "+--", "LA."}},
		"until all are accounted for": {{0, "+++", "LLL"}, {1, "+--", "LWW"}, {99, "++-", "LLW"}, {100, "++ ", "LL."}},
		"a loss in a freeze":          {{0, "++++", "LLLL"}, {1, "++--", "LLWW"}, {2, "+-++", "LALL"}, {3, "+-+-", "LWLW"}, {4, "--++", "WWLL"}},
		"newcomers hide no loss":      {{0, "+++", "LLL"}, {1, "+--+++", "LWWLLL"}},
		"the long dead do not count":  {{0, "+--", "L.."}},
		"the last clock was ahead":    {{0, "++", "LL"}, {9000, "+-", "LA"}, {1, "+-", "LA"}, {12, "+-", "L."}},
	} {
		var r liveness
		for _, m := range story {
			var hosts []etcd.Member
			for i, sign := range m.hosts {
				if sign != ' ' {
					hosts = append(hosts, etcd.Member{Name: fmt.Sprint(i), Live: sign == '+', LeaseTTL: 30 * time.Second})
				}
			}
			r = r.update(hosts, time.Unix(int64(m.second), 0))
			var got strings.Builder
			for i := range m.hosts {
				if r[fmt.Sprint(i)].Awaited {
					got.WriteByte('W')
				} else {
					got.WriteByte("LA."[r.presence(fmt.Sprint(i))])
				}
			}
			if got.String() != m.want {
				t.Errorf("%s: at second %d got %s, want %s", name, m.second, &got, m.want)
			}
		}
	}
}
