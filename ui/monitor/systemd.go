package monitor

import (
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/status"
)

// Systemd tells a service manager how an agent is, as sd_notify(3) describes.
type Systemd struct {
	socket net.Conn
	ready  sync.Once
	// latest holds the latest state that has not been sent.
	latest        chan string
	started, stop chan struct{}
}

// NotifySystemd returns nil unless a manager listens. It takes the manager's variables
// out of the environment, so that no command speaks in the agent's name.
func NotifySystemd(programs *status.Set) (*Systemd, error) {
	address := os.Getenv("NOTIFY_SOCKET")
	if address == "" {
		return nil, nil
	}
	_ = os.Unsetenv("NOTIFY_SOCKET") // it cannot fail on Linux
	watchdog, err := daemon.SdWatchdogEnabled(true)
	if err != nil {
		return nil, err
	}
	socket, err := net.Dial("unixgram", address)
	if err != nil {
		return nil, fmt.Errorf("NOTIFY_SOCKET: %w", err)
	}
	s := &Systemd{socket: socket, latest: make(chan string, 1), started: make(chan struct{}), stop: make(chan struct{})}
	go s.notify(programs, time.Tick(watchdog/3))
	return s, nil
}

// Ready says that the agent has started. That is not convergence, which may wait for
// units that are ordered after the agent's.
func (s *Systemd) Ready() { s.ready.Do(func() { close(s.started) }) }

// Note takes an event. It does not block.
func (s *Systemd) Note(e event.Event) {
	sum := e.Summary
	switch e.Type {
	case event.Loaded, event.Joined:
		s.Ready()
	case event.Converged:
		select {
		case <-s.latest:
		default:
		}
		select {
		case s.latest <- fmt.Sprintf("STATUS=Resources: %d, failed: %d, blocked: %d", sum.Resources, sum.Failed, sum.Blocked):
		default:
		}
	}
}

func (s *Systemd) notify(programs *status.Set, watchdog <-chan time.Time) {
	for started, last := s.started, ""; ; {
		select {
		case <-s.stop:
			return
		case <-started:
			started = nil
			s.send(daemon.SdNotifyReady)
		case text := <-s.latest:
			if text != last {
				last = text
				s.send(text)
			}
		case <-watchdog:
			probe(programs)
			s.send(daemon.SdNotifyWatchdog)
		}
	}
}

// send gives up on a manager that does not read: it has its own timeouts.
func (s *Systemd) send(state string) {
	_ = s.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = s.socket.Write([]byte(state))
}

// Close says that the agent is stopping.
func (s *Systemd) Close() {
	close(s.stop)
	s.send(daemon.SdNotifyStopping)
	_ = s.socket.Close()
}
