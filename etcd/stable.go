package etcd

import "time"

// reconnectTime is how long hosts take to register again once the store is back.
const reconnectTime = 3 * time.Second

// renewed notes how long the host's lease now lasts.
func (h *Host) renewed(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now := time.Now(); !h.leasedUntil.IsZero() && now.After(h.leasedUntil) {
		h.stableFrom = now.Add(reconnectTime)
		time.AfterFunc(reconnectTime, h.changes.Notify)
	}
	h.leasedUntil = until
}

// CheckStable returns an error from when this host has missed its lease until others have
// had time to come back too, and then tells the reader. A store that stalls ends all
// leases at once, which must not pass for the loss of every host.
func (h *Host) CheckStable(reader Reader) error {
	unstable := func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		now := time.Now()
		return h.lease != 0 && !h.leasedUntil.IsZero() && now.After(h.leasedUntil) || now.Before(h.stableFrom)
	}
	if unstable() {
		reader.Subscribe(h.changes.Listen)
		if unstable() {
			return &UnavailableError{Reason: "the fleet has yet to come back after an outage of " + h.String(), until: time.Now().Add(patience)}
		}
	}
	return nil
}
