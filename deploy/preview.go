package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
)

func answersOf(host string) string { return etcd.ReportsSpace + host + etcd.PreviewsFolder }

// Question asks hosts for their plans of a revision. It lasts as long as its command waits.
type Question struct {
	Release  Release  `json:"release"`
	Revision Revision `json:"revision"`
	Hosts    []string `json:"hosts"`
}

// Plan is a host's answer. Its events have no times, and are in the order of their addresses.
type Plan struct {
	Events []event.Event `json:"events,omitempty"`
	// Omitted counts the events that did not fit.
	Omitted int    `json:"omitted,omitempty"`
	Error   string `json:"error,omitempty"`
}

// SharedPlan is a plan with all the hosts that have it.
type SharedPlan struct {
	Hosts []string
	Plan
}

// Preview is what an update would do to the fleet.
type Preview struct {
	Plans []SharedPlan
	// Leaving are the hosts that only the current release selects.
	Offline, Leaving []string
}

// Preview asks each live host for its plan, and waits for them at most for the timeout.
// It leaves only chunks behind, which are collected.
func (d *Draft) Preview(ctx context.Context, timeout time.Duration) (preview Preview, err error) {
	w := etcd.NewWaiter()
	defer w.Close()
	record := d.Before
	record.Update = d.Update
	fleet, err := readFleet(ctx, d.store, w)
	if err != nil {
		return preview, err
	}
	hosts, err := fleet.hostViews(record)
	question := Question{Release: d.Update.Release, Revision: d.Revision.abridged()}
	for name, host := range hosts {
		switch {
		case host.selected && host.live:
			question.Hosts = append(question.Hosts, name)
		case host.selected:
			preview.Offline = append(preview.Offline, name)
		case host.current && d.Update.From != 0:
			preview.Leaving = append(preview.Leaving, name)
		}
	}
	for _, names := range [][]string{question.Hosts, preview.Offline, preview.Leaving} {
		slices.Sort(names)
	}
	if err != nil || question.Hosts == nil {
		return preview, err
	}
	upload, err := d.repository().Put(ctx, d.Revision.Staged.Manifest, d.chunks)
	if err != nil {
		return preview, err
	}
	key := etcd.PreviewsPrefix + d.Update.ID
	defer func() {
		_, _ = d.store.Commit(context.WithoutCancel(ctx), nil, etcd.Delete(key), upload.Release) // or else they expire
	}()
	lease, err := d.store.Grant(ctx, timeout+time.Second)
	if err == nil {
		_, err = d.store.Commit(ctx, nil, etcd.Put(key, question).Under(lease))
	}
	if err == nil {
		preview.Plans, err = d.gather(ctx, w, question.Hosts, timeout)
	}
	return preview, err
}

func (d *Draft) gather(ctx context.Context, w *etcd.Waiter, hosts []string, timeout time.Duration) ([]SharedPlan, error) {
	for deadline := time.Now().Add(timeout); ; {
		reports, noReports := d.store.Read(ctx, w, etcd.ReportsSpace)
		present, noHosts := d.store.Read(ctx, w, etcd.HostsSpace)
		if err := cmp.Or(noReports, noHosts); err != nil {
			return nil, err
		}
		members, plans, waiting := etcd.Members(present), make([]Plan, len(hosts)), false
		for i, host := range hosts {
			member, _ := etcd.FindMember(members, host) // one that is forgotten is not live
			answer := reports.Get(answersOf(host) + d.Update.ID)
			plan, err := etcd.Decode[Plan](answer)
			switch {
			case err != nil:
				plan.Error = err.Error()
			case answer == nil && !member.Live:
				plan.Error = "it went offline before it answered"
			case answer == nil:
				plan.Error, waiting = fmt.Sprintf("it did not answer within %s", timeout), true
			}
			plans[i] = plan
		}
		if !waiting || !time.Now().Before(deadline) {
			return fold(hosts, plans), nil
		}
		if !w.Wait(ctx, deadline, nil) {
			return nil, context.Cause(ctx)
		}
	}
}

func fold(hosts []string, plans []Plan) (folded []SharedPlan) {
	index := map[string]int{}
	for i, plan := range plans {
		encoded, _ := json.Marshal(plan) // it was decoded from JSON
		at, known := index[string(encoded)]
		if !known {
			at, index[string(encoded)], folded = len(folded), len(folded), append(folded, SharedPlan{Plan: plan})
		}
		folded[at].Hosts = append(folded[at].Hosts, hosts[i])
	}
	return folded
}

// Answer gives this host's plan to each preview that asks for it, until the context ends.
func Answer(ctx context.Context, host *etcd.Host, plan func(context.Context, Question) Plan) {
	etcd.Follow(ctx, func(w etcd.Reader) (time.Time, error) { return time.Time{}, answerAll(ctx, host, w, plan) })
}

func answerAll(ctx context.Context, host *etcd.Host, w etcd.Reader, plan func(context.Context, Question) Plan) error {
	own := answersOf(host.Name())
	if err := host.Admitted(ctx, w); err != nil {
		return err
	}
	questions, noQuestions := host.Read(ctx, w, etcd.PreviewsPrefix)
	answers, noAnswers := host.ReadOwn(ctx, w, own)
	err := cmp.Or(noQuestions, noAnswers, questions.Stale, answers.Stale)
	if err != nil {
		return err
	}
	var writes []etcd.Write
	for _, e := range answers.Entries {
		if questions.Get(etcd.PreviewsPrefix+strings.TrimPrefix(e.Key, own)) == nil {
			writes = append(writes, etcd.Delete(e.Key))
		}
	}
	for _, e := range questions.Entries {
		key := own + strings.TrimPrefix(e.Key, etcd.PreviewsPrefix)
		if q, unreadable := etcd.Decode[Question](e); unreadable == nil && answers.Get(key) == nil && slices.Contains(q.Hosts, host.Name()) {
			writes = append(writes, etcd.Put(key, plan(ctx, q).fitted()))
		}
	}
	for _, write := range writes {
		_, failure := host.Commit(ctx, nil, write)
		err = errors.Join(err, failure)
	}
	return err
}

// maxPlan keeps an answer within what a host may write at once.
const maxPlan = 900 << 10

// fitted gives up the texts of files first, and then events, but never the summary.
func (p Plan) fitted() Plan {
	size := func() int { encoded, _ := json.Marshal(p); return len(encoded) } // strings and numbers
	if size() <= maxPlan {
		return p
	}
	for _, event := range p.Events {
		for i, change := range event.Changes {
			if change.Text {
				event.Changes[i] = resource.Diff{Field: change.Field, Item: change.Item, Before: "(too long to show)", After: "(other text)"}
			}
		}
	}
	for size() > maxPlan && len(p.Events) > 1 {
		last := len(p.Events) - 1
		p.Events, p.Omitted = slices.Delete(p.Events, last/2, last), p.Omitted+last-last/2
	}
	return p
}
