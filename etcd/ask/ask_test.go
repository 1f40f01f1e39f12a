package ask_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/ask"
	"github.com/tend/tend/etcd/etcdtest"
)

func answerWith(t *testing.T, host *etcd.Host, body []byte) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() {
		w := etcd.NewWaiter()
		defer w.Close()
		a := ask.Answerer{Host: host, Respond: func(_ context.Context, question []byte) []byte { return append(question, body...) }}
		for more := true; more; {
			orders, err := host.Read(ctx, w, etcd.OrdersPrefix)
			if err == nil {
				err = a.Answer(ctx, orders)
			}
			more = w.Wait(ctx, time.Time{}, err)
		}
	})
}

func TestHostsAnswerAndLeaveNothingBehind(t *testing.T) {
	server := etcdtest.Embedded(t)
	store, large := server.Store(), make([]byte, 1<<20)
	_, _ = rand.Read(large) // it never fails
	answerWith(t, server.Host("a", time.Minute, nil), []byte(" from a"))
	answerWith(t, server.Host("b", time.Minute, nil), large)

	replies, err := ask.Hosts(t.Context(), store, []string{"a", "b"}, []byte("1"), time.Minute)
	if err != nil || !bytes.Equal(replies[0].Body, []byte("1 from a")) || replies[1].Err == nil || !strings.Contains(replies[1].Err.Error(), "too large") {
		t.Fatalf("got %.200v, %v", replies, err)
	}
	etcdtest.Eventually(t, "an empty store", func() bool {
		left, err := store.List(t.Context(), etcd.OrdersPrefix, etcd.ReportsSpace)
		return err == nil && len(left.Entries) == 0
	})

	replies, err = ask.Hosts(t.Context(), store, []string{"silent"}, []byte("2"), 20*time.Millisecond)
	if err != nil || replies[0].Err == nil || !strings.Contains(replies[0].Err.Error(), "did not answer") {
		t.Errorf("got %v, %v", replies, err)
	}
}
