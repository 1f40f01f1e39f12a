//go:build puppetserver

package puppetrun

import (
	"os"
	"strings"
	"testing"

	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/puppettest"
)

const server = puppettest.Server

func TestAgainstPuppetserver(t *testing.T) {
	master := puppettest.StartServer(t)
	h := host{puppettest.OnLoopback(t), t}
	h.Configure("server_list = 127.0.0.1:1", "use_cached_catalog = true") // neither may count
	site := func(environment, text string) {
		master.Write("code/environments/"+environment+"/manifests/site.pp", strings.ReplaceAll(text, "DIR", h.Dir))
	}
	request := Request{Server: server, Program: h.Program}

	site("production", makesFile)
	v, err := Run(t.Context(), request)
	expect(t, v, Ready)
	if err != nil || v.Changed != 1 || h.Read("made") != "yes" {
		t.Fatalf("got %+v, %v", v, err)
	}

	site("production", `fail('no such role')`)
	h.Write("made", "drift")
	h.expect(request, Error, "no such role")
	if h.Read("made") != "drift" {
		t.Error("the cached catalog was applied")
	}
	expect(t, h.plainOnetime(), Error, "cached catalog")

	site("production", "")
	site("staging", `file { 'DIR/made': content => $environment } exec { '/bin/false': }`)
	h.expect(Request{Server: server, Environment: "staging"}, Error, "Exec[/bin/false]")
	if h.Read("made") != "staging" {
		t.Errorf("it holds %q", h.Read("made"))
	}
	h.expect(Request{Server: server, Environment: "nowhere"}, Error, "nowhere")

	h.lockByAnother() // as if just after the look
	expect(t, request.attempt(t.Context(), h.locks()), Hung)
}

// plainOnetime judges a run that falls back on the cached catalog, and looks fine.
func (h host) plainOnetime() Outcome {
	ended := proc.Lines(h.t.Context(), proc.Command{Argv: []string{
		h.Program, "agent", "--onetime", "--no-daemonize", "--detailed-exitcodes", "--no-use_cached_catalog",
		"--server_list=" + server, "--lastrunreport", h.Path("plain.yaml"),
	}}, func(string) {})
	if exitStatus(ended) != 2 {
		h.t.Fatalf("got %v, want the status 2", ended)
	}
	r, err := readReport(h.Path("plain.yaml"))
	return outcomeOf(observations{ended: ended, report: r, reportErr: err, log: &runLog{dir: os.DevNull}})
}
