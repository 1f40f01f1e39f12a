package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/suggest"
)

type waitFor struct {
	Resource string   `tend:"resource" doc:"The address, in quotes, of a resource, block or module on the other hosts."`
	Hosts    []string `tend:"hosts" doc:"The hosts on all of which it must have converged. An empty list is waited out."`
	Program  string   `tend:"program" doc:"The name of the program that has the resource, if several on a host do."`
	Key      string   `tend:"key" doc:"In place of resource, a shared key that must exist."`
	Value    *string  `tend:"value" doc:"The value that the key must have."`

	host *etcd.Host
}

func (w *waitFor) Validate() error {
	switch {
	case (w.Resource == "") == (w.Key == ""):
		return errors.New("set exactly one of resource and key")
	case w.Key != "" && (w.Hosts != nil || w.Program != ""):
		return errors.New("hosts and program go with resource, and not with key")
	case w.Key != "":
		return resource.Blame("key", etcd.CheckKey(w.Key))
	case w.Value != nil:
		return errors.New("value goes with key, and not with resource")
	case w.Hosts == nil:
		return errors.New("resource needs hosts")
	case !strings.Contains(w.Resource, "."):
		return resource.Invalid("resource", `%q is no address, such as "service.db"`, w.Resource)
	}
	var p resource.Problems
	for _, host := range w.Hosts {
		p.Add("hosts", etcd.CheckName("host", host))
	}
	return p.Err()
}

func (w *waitFor) CheckApply(ctx context.Context, run resource.Run) error {
	if w.Key != "" {
		return w.forKey(ctx, run)
	}
	if len(w.Hosts) == 0 {
		return resource.Wait("there is no host yet for %s to converge on", w.Resource)
	}
	for _, host := range w.Hosts {
		if err := w.forHost(ctx, run, host); err != nil {
			return err
		}
	}
	return nil
}

func (w *waitFor) forKey(ctx context.Context, run resource.Run) error {
	switch found, err := w.host.Value(ctx, run.Worker(), w.Key); {
	case err != nil:
		return err
	case found == nil:
		return resource.Wait("the key %q does not exist", w.Key)
	case w.Value != nil && string(found.Value) != *w.Value:
		return resource.Wait("the key %q has another value", w.Key)
	}
	return nil
}

// overlaps reports whether an address is part of the resource, or a block that holds it.
func (w *waitFor) overlaps(address string) bool {
	return spec.Within(address, w.Resource) || spec.Within(w.Resource, address)
}

func (w *waitFor) forHost(ctx context.Context, run resource.Run, host string) error {
	reports, err := w.host.Reports(ctx, run.Worker(), host)
	if err != nil {
		return err
	}
	reports = slices.DeleteFunc(reports, func(r etcd.Report) bool { return w.Program != "" && r.Name != w.Program })
	if len(reports) == 0 {
		return resource.Wait("the host %s has yet to report on %s", host, w.Resource)
	}
	at := slices.IndexFunc(reports, func(r etcd.Report) bool { return slices.ContainsFunc(r.Addresses, w.overlaps) })
	if at < 0 {
		return resource.Wait("the host %s has no %s.%s", host, w.Resource, suggest.Sentence(w.Resource, slices.Values(reports[0].Addresses)))
	}
	switch report := reports[at]; {
	case w.host.Lags(run.Worker(), run.Info().Program, report.Status):
		return resource.Wait("the host %s has yet to get this version of the program", host)
	case slices.ContainsFunc(report.Failed, w.overlaps):
		return resource.Wait("%s has failed on %s", w.Resource, host)
	case slices.ContainsFunc(report.Held, w.overlaps):
		return resource.Wait("%s is held on %s", w.Resource, host)
	case slices.ContainsFunc(report.Pending, w.overlaps):
		return resource.Wait("%s has yet to converge on %s", w.Resource, host)
	default:
		return w.forValues(ctx, run, host, report)
	}
}

// forValues waits out a report from before a change of the values that the resource
// is made from. This host may well hear of the change before the other does.
func (w *waitFor) forValues(ctx context.Context, run resource.Run, host string, report etcd.Report) error {
	for selection, readers := range report.Readers {
		if !slices.ContainsFunc(readers, w.overlaps) {
			continue
		}
		digest, err := w.host.DigestValues(ctx, run.Worker(), selection)
		if err != nil {
			return err
		}
		if digest != report.Read[selection] {
			return resource.Wait("%s has yet to converge on %s", w.Resource, host)
		}
	}
	return nil
}
