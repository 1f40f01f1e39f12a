// Etcdfloor is bare etcd: a server, or a client that only writes each value of one
// key to a file, as durably as tend does.
//
//	etcdfloor serve DIR ADDRESS
//	etcdfloor follow URL KEY FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"

	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/embedded"
)

func main() {
	err := errors.New("usage: etcdfloor serve DIR ADDRESS | follow URL KEY FILE")
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "serve":
		err = serve(args[1], args[2])
	case len(args) == 4 && args[0] == "follow":
		err = follow(args[1], args[2], args[3])
	}
	fmt.Fprintln(os.Stderr, "etcdfloor:", err)
	os.Exit(1)
}

func serve(dir, address string) error {
	member, err := embedded.Start(dir, func(config *embed.Config) { config.TickMs, config.ElectionMs = 100, 1000 })
	if err != nil {
		return err
	}
	<-member.ReadyNotify()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return v3rpc.Server(member.EtcdServer, nil, nil).Serve(listener)
}

func follow(url, key, path string) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	for response := range client.Watch(context.Background(), key, clientv3.WithRev(1)) {
		for _, event := range response.Events {
			if err := atomicfile.Write(path, event.Kv.Value); err != nil {
				return err
			}
		}
	}
	return errors.New("the watch has ended")
}
