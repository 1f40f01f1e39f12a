// Package monitor lets other programs watch an agent: by metrics, by health checks,
// and as systemd does.
package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

// Server serves HTTP until it is closed.
type Server struct {
	listener net.Listener
	server   *http.Server
	served   chan struct{}
}

// Serve listens at PORT or HOST:PORT. With no host that is on loopback.
func Serve(address string, handler http.Handler) (*Server, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, notNumber := strconv.ParseUint(port, 10, 16); err != nil || notNumber != nil {
		return nil, errors.New("the address must be PORT or HOST:PORT, such as 8080 or 127.0.0.1:8080")
	}
	address = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use: choose another port, or 0 for any that is free", address)
	} else if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, served: make(chan struct{}), server: &http.Server{
		Handler: handler, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: 2 * time.Minute, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10,
	}}
	go func() {
		defer close(s.served)
		_ = s.server.Serve(netutil.LimitListener(listener, mostConnections)) // it ends only when closed
	}()
	return s, nil
}

// mostConnections keeps readers from taking the descriptors that repairs need.
const mostConnections = 128

// URL has no final slash.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// IsLocal reports whether only this host can connect.
func (s *Server) IsLocal() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Close also ends the requests under way.
func (s *Server) Close() {
	_ = s.server.Close() // nothing is lost with a listener
	<-s.served
}
