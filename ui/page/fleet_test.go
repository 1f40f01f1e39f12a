package page_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/ui/page"
)

func TestPageFollowsAFleet(t *testing.T) {
	server := etcdtest.Embedded(t)
	store := server.Store()
	update := deploy.Update{
		Release: deploy.Release{Revision: 7}, State: deploy.Updating, Phase: deploy.WavePhase, Wave: 2, Started: time.Now(),
		Hosts: map[string]deploy.Progress{},
	}
	for i, state := range []deploy.HostState{deploy.HostUpdated, deploy.HostUpdated, deploy.HostHeld, deploy.HostUpdating, deploy.HostPending} {
		name := fmt.Sprint("web", i+1)
		server.Host(name, time.Minute, map[string]string{"role": "web", "zone": "ab"[i%2 : i%2+1]}).SetReady(true)
		update.Hosts[name] = deploy.Progress{State: state}
	}
	db := server.Host("db1", time.Minute, map[string]string{"role": "<i>db</i>"})
	db.SetReady(true)
	for name, spec := range map[string]*groups.Spec{"web": {Labels: map[string]string{"role": "web"}, Minimum: 5}, "storage": {Hosts: []string{"db1"}}} {
		declaration, err := groups.Declare(t.Context(), store, name, spec)
		must(t, err)
		must(t, declaration.Commit(t.Context()))
	}
	publish := func() {
		_, err := store.Commit(t.Context(), nil, etcd.Put("rollouts/deployments/shop/record", deploy.Deployment{Name: "shop", Update: update}))
		must(t, err)
	}
	publish()

	b := openBrowser(t, serve(t, page.Options{Title: "production", Store: store}).URL+"/#token="+token)
	b.shows("[data-state=ready] b", `^db1\|web1\|web2\|web3\|web4\|web5$`)
	b.shows("[data-host=db1]", "role=<i>db</i>storage")
	b.shows("[data-group=web]", "5 hosts")
	b.shows("[data-rollout=shop]", "updating.*revision 7 · wave 2 · 2 of 5 hosts")

	update.Hosts["web4"] = deploy.Progress{State: deploy.HostFailed, Detail: "service.shop did not get ready"}
	publish()
	db.SetReady(false)
	b.shows("[data-rollout=shop] .message", "^web4: service.shop did not get ready$")
	b.shows("[data-host=db1]", "not ready")
	b.photograph("fleet")

	b.click("#search")
	b.do(chromedp.KeyEvent("zone=b"))
	b.shows("[data-host] b", `^web2\|web4$`)
}

func TestFleetPageShowsTheGraphOfAHost(t *testing.T) {
	server := etcdtest.Embedded(t)
	h := startMember(t, "small", server.Config())
	b := openBrowser(t, serve(t, page.Options{Title: "production", Store: server.Store()}).URL+"/#token="+token)
	b.shows("[data-host=web1]", "failed: exec.migrate")
	b.click("[data-host=web1] button")
	b.shows("#host", "^web1$")
	b.shows("#totals button", `^1failed\|1blocked\|1drifted\|7converged$`)
	b.click(box(`file.site["blog"]`))
	b.shows("#panel .source", `resource "file" "site"`)
	h.write("out/conf.d/blog.conf", "<b>mine\n")
	b.shows("#panel .removed", `^ *-<b>mine`)
	b.photograph("fleet-host")

	// A host that cannot be asked leaves the way back.
	h.stop()
	b.shows("#trouble", "web1 is offline|did not answer")
	b.click("[data-tab=fleet]")
	b.shows("#host", "^production$")
}
