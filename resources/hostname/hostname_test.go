package hostname

import (
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestHostnameConforms(t *testing.T) {
	hosttest.InSandbox(t, Kinds, func(m hosttest.Machine) {
		m.Shell(`printf '# comment\nstored\n' > /etc/hostname`)
		m.Do(agent.Apply, `resource "hostname" "it" { name = "two words" }`, "labels of up to 63")
		conformance.Check(t, "hostname", hosttest.OnMachine(t, Kinds(), `resource "hostname" "it" { name = "web1.example.com" }`,
			"hostname drifted",
			map[string]string{"live": "uname -n", "stored": "cat /etc/hostname"},
			map[string]string{"live": "web1.example.com", "stored": "# comment\nweb1.example.com"}))
	})
}
