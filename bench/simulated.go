package main

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/etcd/simulated"
	"github.com/tend/tend/internal/embedded"
	"github.com/tend/tend/internal/facts"
)

// simulation is a real etcd with hosts that live in this process.
type simulation struct {
	ctx     context.Context
	config  etcd.Config
	admin   *etcd.Store
	traffic traffic
	hosts   []*simulated.Host
}

// simulate returns one that lasts until the scope ends.
func (b *bench) simulate() *simulation {
	member := must(embedded.Start(b.tempDir("etcd-"), func(*embed.Config) {}))
	b.cleanup(func() { _ = member.Close() }) // its data is of no use
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithTimeout(b.ctx, 5*time.Minute)
	b.cleanup(cancel)
	s := &simulation{ctx: ctx, config: etcd.Config{Endpoints: []string{"http://" + listener.Addr().String()}}}
	member.Serve(listener, grpc.StatsHandler(&s.traffic))
	s.admin = b.open(s.config)
	b.cleanup(func() {
		var leaving sync.WaitGroup
		for _, h := range s.hosts {
			leaving.Go(h.Die)
		}
		leaving.Wait()
	})
	return s
}

func (s *simulation) join(ttl time.Duration, labels map[string]string) *simulated.Host {
	h := simulated.Start(s.ctx, s.config, facts.Facts{Name: fmt.Sprintf("host%04d", len(s.hosts)), Labels: labels}, ttl)
	s.hosts = append(s.hosts, h)
	check(etcd.Until(s.ctx, func(reader etcd.Reader) bool { return h.Admitted(s.ctx, reader) == nil }))
	return h
}

// follow has a host read a group for as long as it lives, and keep its size.
func follow(h *simulated.Host, group string, size *atomic.Int64) {
	h.Follow(func(ctx context.Context, reader etcd.Reader) error {
		m, err := groups.Read(ctx, h.Store, reader, group)
		if err == nil {
			size.Store(int64(len(m.Members)))
		}
		return err
	})
}

// traffic counts the messages to and from the store, but for heartbeats.
type traffic struct{ messages, bytes atomic.Int64 }

type heartbeatKey struct{}

func (*traffic) TagRPC(ctx context.Context, call *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, heartbeatKey{}, strings.HasSuffix(call.FullMethodName, "/LeaseKeepAlive"))
}

func (t *traffic) HandleRPC(ctx context.Context, event stats.RPCStats) {
	var size int
	switch event := event.(type) {
	case *stats.InPayload:
		size = event.WireLength
	case *stats.OutPayload:
		size = event.WireLength
	}
	if size > 0 && ctx.Value(heartbeatKey{}) == false {
		t.messages.Add(1)
		t.bytes.Add(int64(size))
	}
}

func (*traffic) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*traffic) HandleConn(context.Context, stats.ConnStats)                       {}
