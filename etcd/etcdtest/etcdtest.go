// Package etcdtest runs real etcd servers on loopback for tests.
package etcdtest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/embedded"
	"github.com/tend/tend/internal/facts"
)

// Server is one member that can be stopped, and started again at the same URL.
type Server struct {
	URL string
	// Dir holds all of its data.
	Dir string

	t      testing.TB
	start  func() (stop func())
	stop   func()
	member *embedded.Member
}

// Each runs a test against the embedded etcd and against the one on PATH.
func Each(t *testing.T, test func(*testing.T, *Server)) {
	t.Run("embedded", func(t *testing.T) { t.Parallel(); test(t, Embedded(t)) })
	t.Run("installed", func(t *testing.T) { t.Parallel(); test(t, Installed(t)) })
}

// Embedded starts a server inside the test's process.
func Embedded(t testing.TB) *Server {
	return newEmbedded(t, func(*embed.Config) {}).begin()
}

// Cluster starts embedded servers that are the members of one etcd.
func Cluster(t testing.TB, size int) []*Server {
	servers, peers := make([]*Server, size), make([]string, size)
	for i := range servers {
		name, peer := fmt.Sprint("member", i), url.URL{Scheme: "http", Host: Address(t)}
		peers[i] = name + "=" + peer.String()
		servers[i] = newEmbedded(t, func(config *embed.Config) {
			config.Name, config.InitialCluster = name, strings.Join(peers, ",")
			config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{peer}, []url.URL{peer}
			config.TickMs, config.ElectionMs = 100, 1000
		})
	}
	for _, s := range servers {
		t.Cleanup(s.Stop)
		s.stop = s.start()
	}
	for _, s := range servers {
		s.awaitService()
	}
	return servers
}

// Isolate cuts a member of a [Cluster] off from its peers, but not from its clients.
func (s *Server) Isolate() { s.member.PauseSending() }

func newEmbedded(t testing.TB, adjust func(*embed.Config)) *Server {
	address := Address(t)
	s := &Server{URL: "http://" + address, Dir: filepath.Join(t.TempDir(), "etcd"), t: t}
	s.start = func() func() {
		member, err := embedded.Start(s.Dir, adjust)
		if err != nil {
			t.Fatal(err)
		}
		s.member = member
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		member.Serve(listener)
		return func() {
			if err := member.Close(); err != nil {
				t.Error(err)
			}
		}
	}
	return s
}

// Installed starts the etcd on PATH, or skips the test.
func Installed(t testing.TB) *Server {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not installed")
	}
	s := &Server{URL: "http://" + Address(t), Dir: filepath.Join(t.TempDir(), "etcd"), t: t}
	peer := "http://" + Address(t)
	s.start = func() func() {
		command := exec.Command("etcd",
			"--data-dir", s.Dir, "--listen-client-urls", s.URL, "--advertise-client-urls", s.URL,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
			"--heartbeat-interval", "20", "--election-timeout", "200",
		)
		command.Env, command.SysProcAttr = []string{"ETCD_UNSUPPORTED_ARCH=arm64"}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		return func() {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
	}
	return s.begin()
}

func (s *Server) begin() *Server {
	s.t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Start starts a stopped server, and returns once it serves.
func (s *Server) Start() {
	s.stop = s.start()
	s.awaitService()
}

func (s *Server) awaitService() {
	client := s.Client()
	defer func() { _ = client.Close() }()
	Eventually(s.t, "etcd serves", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		_, err := client.Get(ctx, "ready")
		return err == nil
	})
}

// Stop ends the server without warning its clients.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Wipe starts the server again with no data.
func (s *Server) Wipe() {
	s.Stop()
	if err := os.RemoveAll(s.Dir); err != nil {
		s.t.Fatal(err)
	}
	s.Start()
}

// Client returns a plain client, which is closed with the test.
func (s *Server) Client() *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.URL}, Logger: zap.NewNop()})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Config returns the way to the server.
func (s *Server) Config() etcd.Config { return etcd.Config{Endpoints: []string{s.URL}} }

// Store returns a connection of its own, which is closed with the test.
func (s *Server) Store() *etcd.Store {
	store := etcd.Open(s.Config())
	s.t.Cleanup(func() { _ = store.Close() })
	return store
}

// Host registers an agent with no program. Closing it stands for a crash.
func (s *Server) Host(name string, ttl time.Duration, labels map[string]string) *etcd.Host {
	host := etcd.NewHost(s.Store(), etcd.Identity{
		Instance: name, LeaseTTL: ttl, Membership: etcd.Persistent,
		Describe: func() etcd.Registration {
			return etcd.Registration{Facts: facts.Facts{Name: name, Labels: labels}, Capacity: 1}
		},
	})
	host.SetReady(true)
	s.t.Cleanup(host.Close)
	Until(s.t, name+" has registered", func(reader etcd.Reader) bool { return host.Admitted(s.t.Context(), reader) == nil })
	return host
}

// Address returns a port on a loopback address of its own, so that nothing else
// takes it while its server is stopped.
func Address(t testing.TB) string {
	random := time.Now().UnixNano() + int64(os.Getpid())
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+random%250, random/250%256, 1+random/64000%250))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

const patience = time.Minute

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

// Until waits for a condition, which it tests again only when told of a change.
func Until(t testing.TB, what string, condition func(etcd.Reader) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if etcd.Until(ctx, condition) != nil {
		t.Fatalf("it never came true that %s", what)
	}
}
