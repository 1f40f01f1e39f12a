package account_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

// sshd is a real one with its default settings, on the loopback of a throwaway host.
type sshd struct {
	*operator
	port int
}

func withSSHD(t *testing.T, test func(s sshd)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"useradd", "sshd", "ssh", "ssh-keygen"}}, func() {
		o := conformance.Operate(t, kinds)
		o.Sh(`id sshd || useradd -r sshd
			useradd -m -p '*' web
			install -d -o web -m 700 /home/web/.ssh
			mkdir -p /run/sshd /var/empty
			ssh-keygen -q -N '' -t ed25519 -f /run/host
			ssh-keygen -q -N '' -C '' -t ed25519 -f /run/ed25519
			ssh-keygen -q -N '' -C '' -t ecdsa -f /run/ecdsa
			ssh-keygen -q -N '' -C '' -t rsa -b 1024 -f /run/rsa`)
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		go serveSSH(listener)
		test(sshd{o, listener.Addr().(*net.TCPAddr).Port})
	})
}

// serveSSH starts an sshd for each connection, as one that stays would ban a client that fails so often.
func serveSSH(listener *net.TCPListener) {
	program, _ := exec.LookPath("sshd") // the host needs it
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		socket, _ := conn.File() // any failure here fails the login
		server := exec.Command(program, "-i", "-f", "/dev/null", "-h", "/run/host", "-E", "/run/sshd.log")
		server.Stdin, server.Stdout = socket, socket
		_ = server.Run()
		_ = socket.Close()
		_ = conn.Close()
	}
}

func (s sshd) public(kind string) string { return s.Says("cat /run/" + kind + ".pub") }

func (s sshd) setFile(text string) {
	s.Helper()
	err := os.WriteFile(keys, []byte(text+"\n"), 0o644)
	if err != nil {
		s.Fatal(err)
	}
}

func (s sshd) letsIn(kind string) bool {
	s.Helper()
	output, err := exec.Command("ssh", "-F", "none", "-p", fmt.Sprint(s.port), "-i", "/run/"+kind,
		"-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none", "-oKexAlgorithms=curve25519-sha256",
		"-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "web@127.0.0.1", "true").CombinedOutput()
	if err != nil && !strings.Contains(string(output), "Permission denied") {
		s.Fatalf("%v: %s\n%s", err, output, s.Says("tail /run/sshd.log"))
	}
	return err == nil
}

func (s sshd) isValid(program string) bool {
	s.Write(program)
	s.Kinds = kinds()
	_, err := agent.Plan(s.Context(), s.Options)
	return err == nil
}

// Each of these lets the test's client in, unless sshd rejects it.
var optionSamples = []string{
	`restrict,pty,port-forwarding,agent-forwarding,X11-forwarding,user-rc,touch-required,no-verify-required`,
	`NO-PTY,no-port-forwarding,no-agent-forwarding,no-X11-forwarding,no-user-rc,no-touch-required,verify-required`,
	`no_pty`, `no-ptys`, `no-restrict`, `pty="yes"`, `no-pty,,pty,`, `no-pty;pty`,
	`Command="true \"a, b\" \\x"`, `command=""`, `command=true`, `command='true'`, `command`, `command="true"x`,
	`command="true""x"`, `command="true",command="true"`, `command="true \\" \\""`, `principals="web"`,
	`from="127.0.0.0/8,::1/128,!10.1.2.3,*.example.com,10.0.0.?"`, `from=127.0.0.0/8`, `from="127.0.0.1/8"`, `from=""`,
	`from="127.0.0.1,10.0.0.0/33"`, `from="127.0.0.1,fe80::1/64"`, `from="127.0.0.1,"`, `from="*",from="*"`,
	`environment="A_1=b=c",environment="A_1="`, `environment="A"`, `environment="A-B=c"`, `environment="=c"`,
	`expiry-time="20990101",expiry-time="209901011200",expiry-time="20990230120000Z"`, `expiry-time="2099-01-01"`,
	`expiry-time="20991301"`, `expiry-time="2099010112"`, `expiry-time="209901012500"`,
	`permitopen="db:5432",permitopen="[::1]:*",permitopen="*:ssh"`, `permitopen="db"`, `permitopen="5432"`, `permitopen="db:0"`,
	`permitopen="db:65536"`, `permitopen="::1:80"`, `permitopen="a:1,b:2"`, `permitopen="none"`, `permitopen="db/80"`,
	`permitlisten="8080",permitlisten="localhost:*"`, `permitlisten="localhost"`,
	`tunnel="0",tunnel="any"`, `tunnel="tun0"`, `tunnel="-1"`,
}

func TestOptionsAreRefusedIfSSHDRejectsThem(t *testing.T) {
	withSSHD(t, func(s sshd) {
		key := s.public("ed25519")
		for _, options := range optionSamples {
			s.setFile(options + " " + key)
			works := s.letsIn("ed25519")
			apart := s.isValid(keyBlock("a", key, fmt.Sprintf("options = [%q]", options)))
			inline := s.isValid(keyBlock("a", options+" "+key))
			if apart != works || inline != works {
				t.Errorf("%s: sshd says %t, and tend %t as options and %t in the key", options, works, apart, inline)
			}
		}
	})
}

// respell replaces bytes in the data of a key.
func respell(t *testing.T, key, from, to string) string {
	kind, text, _ := strings.Cut(key, " ")
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || !strings.Contains(string(data), from) {
		t.Fatalf("%q is not in %s: %v", from, key, err)
	}
	return kind + " " + base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(data), from, to, 1)))
}

func TestKeyIsLetInAndShutOutHoweverItIsSpelled(t *testing.T) {
	withSSHD(t, func(s sshd) {
		rsa, ed := s.public("rsa"), s.public("ed25519")
		for _, sample := range []struct {
			kind, line string
			works      bool
		}{
			{"ecdsa", " \tno-pty\t" + s.public("ecdsa") + "\r", true},
			{"rsa", strings.Replace(rsa, "ssh-rsa", "rsa-sha2-512", 1), true},
			{"rsa", "no-pty " + strings.Replace(rsa, "ssh-rsa", "rsa-sha2-256", 1), true},
			{"rsa", respell(t, rsa, "\x07ssh-rsa", "\x0crsa-sha2-512"), true},
			{"rsa", respell(t, rsa, "\x03\x01\x00\x01", "\x04\x00\x01\x00\x01"), true},
			{"ed25519", ed + "\x00rest", true},
			{"ed25519", ed[:30] + "\f" + ed[30:], true},
			{"ed25519", "\u00a0" + ed, false},
			{"ed25519", ed + "\u00a0", false},
			{"ed25519", "\uFEFF" + ed, false},
			{"ed25519", "no_pty " + ed, false},
		} {
			s.setFile(sample.line)
			if s.letsIn(sample.kind) != sample.works {
				t.Fatalf("sshd does not say %t to %q", sample.works, sample.line)
			}
			state := map[bool]string{true: "absent", false: "present"}[sample.works]
			s.Write(keyBlock("a", s.public(sample.kind), fmt.Sprintf("state = %q", state)))
			s.StateDir = t.TempDir()
			s.Apply("changed")
			s.Apply()
			if s.letsIn(sample.kind) == sample.works {
				t.Errorf("the key of %q is not %s", sample.line, state)
			}
			s.Revert("reverted")
		}
	})
}

func TestWhatElseSSHDLooksAt(t *testing.T) {
	withSSHD(t, func(s sshd) {
		key := s.public("ed25519")
		s.Write(keyBlock("a", key)).Apply("changed")
		for spoil, mend := range map[string]string{
			"chmod 666 " + keys:        "chmod 600 " + keys,
			"chown root " + keys:       "chown web " + keys,
			"chown bin /home/web/.ssh": "chown web /home/web/.ssh",
			"chmod o+w /home/web":      "chmod o-w /home/web",
		} {
			s.Sh(spoil)
			s.Apply("warning authorized_key.a sshd ignores the key")
			if s.letsIn("ed25519") {
				t.Errorf("after %s the warning is wrong", spoil)
			}
			s.Sh(mend)
		}
		s.Sh("cp -p " + keys + " " + keys + "2")
		for _, argument := range []string{`options = ["from=\"10.0.0.0/8\""]`, `state = "absent"`} {
			s.Write(keyBlock("a", key, argument)).Apply("failed authorized_key.a .*also in " + keys + "2")
			if !s.letsIn("ed25519") {
				t.Errorf("with %s the error is wrong", argument)
			}
		}
		s.Sh("rm " + keys + "2")
		s.Apply()
		if s.letsIn("ed25519") {
			t.Error("the key is not shut out")
		}
	})
}

func TestKeysThatNoSSHDTakesAreRefused(t *testing.T) {
	withSSHD(t, func(s sshd) {
		s.Sh("ssh-keygen -q -s /run/host -I web -n web /run/ed25519.pub")
		ecdsa := s.public("ecdsa")
		for kind, line := range map[string]string{
			"ed25519": s.public("ed25519-cert"),
			"ecdsa":   respell(t, ecdsa, "\x41\x04", "\x42\x04\x00"),
			"rsa":     respell(t, s.public("rsa"), "\x00\x00\x00\x81\x00", "\x00\x00\x00\x01\x01\x00\x00\x00\x80"),
		} {
			s.setFile(line)
			if s.letsIn(kind) || s.isValid(keyBlock("a", line)) {
				t.Errorf("sshd or tend takes %s", line)
			}
		}
		s.Write(keyBlock("a", s.public("host"), `options = ["cert-authority", "principals=\"web\""]`)).Apply("changed")
		if !s.letsIn("ed25519") {
			t.Error("the certificate is not let in")
		}
	})
}
