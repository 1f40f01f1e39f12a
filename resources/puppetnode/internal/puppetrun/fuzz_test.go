package puppetrun

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzLog(f *testing.F) {
	f.Add(`{"level":"info","message":"Starting to evaluate the resource (2 of 4)"}` + "\n" + `{"level":"err","message":"no","file":"/run/m.pp","line":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		last := 0
		log := runLog{dir: "/run", progress: func(percent int) {
			if percent <= last || percent > 99 {
				t.Fatalf("%d%% follows %d%%", percent, last)
			}
			last = percent
		}}
		for line := range strings.Lines(text) {
			log.read(line)
		}
		for i, message := range log.errors {
			if i >= mostMessages || len(message) > longestMessage+len("...") || !utf8.ValidString(message) {
				t.Fatalf("message %d is %q", i, message)
			}
		}
	})
}

// FuzzFiles reads the same text as a report and as the lock that disables Puppet.
func FuzzFiles(f *testing.F) {
	const good = "--- !ruby/object:Puppet::Transaction::Report\ntransaction_uuid: a\nstatus: changed\ntransaction_completed: true\ncached_catalog_status: not_used\n"
	f.Add(good)
	f.Add(good + "resource_statuses:\n  Exec[a]:\n    failed: true\n    events:\n    - {status: failure, message: no}\n")
	f.Add(`{"disabled_message": "why"}`)
	path := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if v, disabled := (locks{disabled: path}).isDisabled(); !disabled || v.Status != Disabled || v.Message == "" {
			t.Fatalf("as a lock it gives %+v", v)
		}
		r, err := readReport(path)
		v := outcomeOf(observations{report: r, reportErr: err, log: &runLog{dir: "/run"}})
		if ready := v.Status == Ready; ready != (v.Message == "") || ready && (err != nil || v.Failed > 0 || !r.Completed) {
			t.Fatalf("%+v is judged %+v", r, v)
		}
	})
}
