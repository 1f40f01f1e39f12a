package facts

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const isolatedVariable = "TEND_TEST_ISOLATED"

// isolated reports whether the test has a network and a host name of its own. If
// not, it runs the test again in a process that has.
func isolated(t *testing.T) bool {
	if os.Getenv(isolatedVariable) == t.Name() {
		return true
	}
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("needs the ip command")
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), isolatedVariable+"="+t.Name())
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	output, err := child.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%v\n%s", err, output)
	} else if err != nil {
		t.Skipf("needs root, to make namespaces: %v", err)
	} else if strings.Contains(string(output), "--- SKIP") {
		t.Skipf("%s", output)
	}
	return false
}

func ip(t *testing.T, arguments string) {
	t.Helper()
	if output, err := exec.Command("ip", strings.Fields(arguments)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v\n%s", arguments, err, output)
	}
}

// follow returns a function that waits until Follow has led to such facts.
func follow(t *testing.T) (await func(what string, holds func(Facts) bool)) {
	ctx, cancel := context.WithCancel(t.Context())
	seen, ended := make(chan Facts, 1000), make(chan error)
	go func() { ended <- Follow(ctx, func() { seen <- Gather("", nil) }) }()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return func(what string, holds func(Facts) bool) {
		t.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case f := <-seen:
				if holds(f) {
					return
				}
			case <-timeout:
				t.Fatalf("no news of %s; the facts are %+v", what, Gather("", nil))
			}
		}
	}
}

func has(address string, addresses ...string) func(Facts) bool {
	return func(f Facts) bool { return f.Address == address && slices.Equal(f.Addresses, addresses) }
}

func TestFollowSeesAddressesAndRoutes(t *testing.T) {
	if !isolated(t) {
		return
	}
	if output, err := exec.Command("ip", "link", "add", "name", "v0", "type", "veth", "peer", "name", "v1").CombinedOutput(); err != nil {
		t.Skipf("needs veth links: %s", output)
	}
	await := follow(t)
	await("the start", has(""))

	for _, link := range []string{"lo", "v0", "v1"} {
		ip(t, "link set up dev "+link)
	}
	ip(t, "address add 169.254.7.7/16 dev v0")
	ip(t, "address add 203.0.113.10/24 dev v0")
	ip(t, "address add 198.51.100.9/24 dev v0")
	ip(t, "address add 192.0.2.9/24 dev v1")
	all := []string{"192.0.2.9", "198.51.100.9", "203.0.113.10"}
	await("addresses", has("", all...))

	ip(t, "route add default via 198.51.100.1 metric 20")
	await("a default route", has("198.51.100.9", all...))
	ip(t, "route add default via 192.0.2.1 metric 10")
	await("a better route", has("192.0.2.9", all...))
	ip(t, "link set down dev v1")
	await("the loss of its link", has("198.51.100.9", all...))
	ip(t, "route replace default via 198.51.100.1 metric 20 src 203.0.113.10")
	await("a route with a source", has("203.0.113.10", all...))

	ip(t, "-4 address flush dev v0")
	await("the loss of addresses", has("", "192.0.2.9"))
}

func TestFollowSeesIPv6(t *testing.T) {
	if !isolated(t) {
		return
	}
	if _, err := os.Stat("/proc/net/if_inet6"); err != nil {
		t.Skip("needs IPv6")
	}
	await := follow(t)
	ip(t, "link set up dev lo")
	ip(t, "address add 2001:db8::9/64 dev lo nodad")
	ip(t, "-6 route add default dev lo")
	await("an IPv6 address", has("2001:db8::9", "2001:db8::9"))
}

func TestFollowSeesTheHostName(t *testing.T) {
	if !isolated(t) {
		return
	}
	await := follow(t)
	await("the start", has(""))
	for _, name := range []string{"first", "second"} {
		if err := syscall.Sethostname([]byte(name)); err != nil {
			t.Fatal(err)
		}
		await("the name "+name, func(f Facts) bool { return f.Name == name })
	}
}
