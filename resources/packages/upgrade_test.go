package packages_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/engine/journal"
)

// firstRelease is what that wrote for the lists a = [curl, git] and then a = [git] and
// b = [curl, jq], and for app, which it upgraded and put on hold. A | is a zero byte.
const firstRelease = `records	package.a	{"address":"package.a","kind":"package","arguments":{"names":["git"],"state":"present","index_max_age":86400000000000},"dir":"/","timeout":3600000000000}
records	package.b	{"address":"package.b","kind":"package","arguments":{"names":["curl","jq"],"state":"present","index_max_age":86400000000000},"dir":"/","timeout":3600000000000}
records	package=app	{"address":"package.app","kind":"package","arguments":{"name":"app","state":"present","version":"2.0","hold":true,"index_max_age":86400000000000},"dir":"/","timeout":3600000000000}
memos	package.a	{"found":{"curl":false,"git":false},"brought":["lib"]}
memos	package.b	{"found":{"curl":true,"jq":false}}
memos	package=app	{"found":{"app":true},"brought":["lib"]}
originals	package.a|curl	{"state":{"name":"curl"}}
originals	package.a|git	{"state":{"name":"git"}}
originals	package.b|jq	{"state":{"name":"jq"}}
originals	package=app|app	{"state":{"name":"app","version":"1.0","status":"installed"}}
originals	package=app|app hold	{"state":{"name":"app","version":"1.0","status":"installed"}}`

func plantFirstRelease(o *operator) {
	o.Write(listing("a", "[]")).Apply() // which makes the state
	state, err := journal.Open(filepath.Dir(o.Says("find " + o.StateDir + " -name journal.db")))
	must(o.T, err)
	var writes []journal.Write
	for line := range strings.SplitSeq(firstRelease, "\n") {
		fields := strings.Split(line, "\t")
		writes = append(writes, journal.Write{Table: journal.Table(fields[0]), Key: strings.ReplaceAll(fields[1], "|", "\x00"), Value: []byte(fields[2])})
	}
	must(o.T, errors.Join(state.Commit(writes), state.Close()))
}

func TestOriginalsOfTheFirstRelease(t *testing.T) {
	available := []pkg{{Name: "app"}, {Name: "app", Version: "2.0"}, {Name: "curl", Control: "Depends: lib"}, {Name: "lib"}, {Name: "git"}, {Name: "jq"}}
	withRepository(t, available, func(o *operator) {
		o.Sh("apt-get update; apt-get -y install app curl git jq; apt-mark hold app")
		plantFirstRelease(o)
		o.Prune = true
		o.Write(listing("b", `["curl", "jq"]`))
		o.Plan("planned package.a state git: 1.0 -> absent\n", "planned package.app version app: 2.0 -> 1.0 hold app: true -> false")
		o.Apply("reverted package.a state git: 1.0 -> absent\n", "reverted package.app")
		o.Expect(list, "ii app 1.0,ii curl 1.0,ii jq 1.0,ii lib 1.0")
		o.Revert("reverted package.b")
		o.Expect(list, "ii app 1.0")
	})
}
