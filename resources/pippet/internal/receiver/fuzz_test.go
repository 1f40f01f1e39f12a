package receiver

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// FuzzAnswers plays a receiver that says anything and exits. No call may be lost.
func FuzzAnswers(f *testing.F) {
	f.Add(`{"id":1,"begun":true}` + "\n" + `{"id":0,"begun":true}` + "\n" + `{"changes":[{"property":"p"}]}` + "\n" + `{"done":true}`)
	f.Add(`{"id":2,"done":true,"error":"no"}` + "\n" + `{"id":9}` + "\n" + `{"stale":true}`)
	f.Fuzz(func(t *testing.T, answers string) {
		input, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		stopped := make(chan struct{})
		p := &process{input: input, messages: make(chan message), ended: make(chan struct{}), setDue: func(time.Time) {}, cancel: sync.OnceFunc(func() { close(stopped) })}
		defer p.stop()
		go func() {
			defer close(p.ended)
			for line := range strings.Lines(answers) {
				if m := (message{}); json.Unmarshal([]byte(line), &m) == nil {
					select {
					case p.messages <- m:
					case <-stopped:
					}
				}
			}
		}()
		calls := make([]*call, 3)
		for i := range calls {
			calls[i] = &call{ctx: t.Context(), request: Request{Noop: i == 0}, done: make(chan struct{})}
		}
		left, _ := exchange(p, slices.Clone(calls))
		for i, c := range calls {
			if !c.finished && !slices.Contains(left, c) {
				t.Fatalf("call %d is neither answered nor left for the next receiver", i)
			}
		}
	})
}
