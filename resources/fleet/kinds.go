// Package fleet has the kinds by which hosts share values and wait for each other.
package fleet

import (
	_ "embed"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/etcd"
)

var (
	//go:embed kv.md
	kvDoc string
	//go:embed data_kv.md
	lookupDoc string
	//go:embed data_hosts.md
	hostsDoc string
	//go:embed wait_for.md
	waitDoc string
	//go:embed data_deployment.md
	deploymentDoc string
)

// Kinds returns kv, data.kv, data.hosts, data.deployment and wait_for.
func Kinds(host *etcd.Host) []*engine.Kind {
	return []*engine.Kind{
		{Name: "kv", Doc: kvDoc, New: func() engine.Resource { return &kv{host: host} }},
		{Name: "kv", Data: true, Doc: lookupDoc, Outputs: lookupOutputs{}, New: func() engine.Resource { return &lookup{host: host} }},
		{Name: "hosts", Data: true, Doc: hostsDoc, Outputs: hostsOutputs{}, New: func() engine.Resource { return &hosts{host: host} }},
		{Name: "deployment", Data: true, Doc: deploymentDoc, Outputs: deploymentOutputs{}, New: func() engine.Resource { return &deployment{host: host} }},
		{Name: "wait_for", Doc: waitDoc, New: func() engine.Resource { return &waitFor{host: host} }},
	}
}

func keyClaim(key string) engine.Thing { return engine.Thing{Space: "key", Name: key} }

// blame makes an error, if there is one, that of an argument.
func blame(argument string, err error) error {
	if err == nil {
		return nil
	}
	return &engine.ArgumentError{Argument: argument, Problem: err.Error()}
}
