package etcdtest

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/tend/tend/etcd"
)

// Cable leads to a server, and can be cut.
type Cable struct {
	URL string

	t     testing.TB
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// NewCable listens at a URL of its own.
func NewCable(t testing.TB, to string) *Cable {
	listener, err := net.Listen("tcp", Address(t))
	if err != nil {
		t.Fatal(err)
	}
	c := &Cable{URL: "http://" + listener.Addr().String(), t: t}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() { c.carry(near, strings.TrimPrefix(to, "http://")) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		c.Cut()
		tasks.Wait()
	})
	return c
}

func (c *Cable) carry(near net.Conn, to string) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	c.mu.Lock()
	cut := c.cut
	c.conns = append(c.conns, near, far)
	c.mu.Unlock()
	if cut {
		return
	}
	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ended <- struct{}{}
		}()
	}
	<-ended
}

// Cut ends every connection, and refuses new ones.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.cut, c.conns = true, nil
}

// Mend lets connections through again.
func (c *Cable) Mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = false
}

// Store returns a connection through the cable, which is closed with the test.
func (c *Cable) Store() *etcd.Store {
	store := etcd.Open(etcd.Config{Endpoints: []string{c.URL}})
	c.t.Cleanup(func() { _ = store.Close() })
	return store
}
