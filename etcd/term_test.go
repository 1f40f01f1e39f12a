package etcd_test

import (
	"context"
	"net"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

// pausedMember takes a request, and gives no answer.
type pausedMember struct {
	pb.UnimplementedKVServer
	taken chan *pb.TxnRequest
}

func (m pausedMember) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	m.taken <- request
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestALateRequestCannotUndoItsOwnTermsWork(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		host := server.Host("a", longTTL, nil)
		terms, _ := campaign(t, host)
		term := <-terms

		member, listener, rpc := pausedMember{taken: make(chan *pb.TxnRequest, 1)}, must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
		pb.RegisterKVServer(rpc, member)
		go func() { _ = rpc.Serve(listener) }()
		defer rpc.Stop()
		paused := etcd.Open(etcd.Config{Endpoints: []string{"http://" + listener.Addr().String()}, Prefix: etcd.DefaultPrefix})
		defer func() { _ = paused.Close() }()

		for range 2 { // with no barrier in the store, and with one
			var late *pb.TxnRequest
			ctx, giveUp := context.WithCancel(term)
			go func() {
				late = <-member.taken
				giveUp()
			}()
			if _, err := paused.Commit(ctx, nil, etcd.Put("request", "run")); err == nil {
				t.Fatal("the paused member has answered")
			}
			<-ctx.Done()
			must(host.Commit(term, nil, etcd.Put("request", "run")))
			must(host.Commit(term, nil, etcd.Delete("request")))
			if must(pb.NewKVClient(server.Client().ActiveConnection()).Txn(t.Context(), late)).Succeeded {
				t.Error("the request that was withdrawn is back")
			}
		}
	})
}
