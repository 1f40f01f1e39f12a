// Package instancegroup has the kinds that declare and read groups of hosts.
package instancegroup

import (
	_ "embed"
	"errors"
	"sync"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/etcd"
)

var (
	//go:embed instance_group.md
	resourceDoc string
	//go:embed data_instance_group.md
	dataDoc string
)

// Kinds returns the resource and the data source.
func Kinds(host *etcd.Host) []*engine.Kind {
	common := &shared{host: host}
	return []*engine.Kind{
		{Name: "instance_group", Doc: resourceDoc, Cluster: true, Outputs: outputs{}, New: func() engine.Resource { return &group{shared: common} }},
		{Name: "instance_group", Doc: dataDoc, Data: true, Outputs: reading{}, New: func() engine.Resource { return &source{host: host} }},
	}
}

// shared is what the groups of one process have in common.
type shared struct {
	host *etcd.Host
	// turn keeps them from all assigning at once, when only one can win.
	turn sync.Mutex
	// warned has the last warning of each, which any change of members would repeat.
	warned sync.Map
}

func claim(name string) engine.Thing { return engine.Thing{Space: "instance group", Name: name} }

func checkName(argument, what, name string) error {
	if err := etcd.CheckName(what, name); err != nil {
		return &engine.ArgumentError{Argument: argument, Problem: err.Error()}
	}
	return nil
}

func refuseSecrets(run *engine.Run, arguments ...string) (err error) {
	for _, argument := range arguments {
		if run.Sensitive(argument) {
			err = errors.Join(err, &engine.ArgumentError{Argument: argument, Problem: "it is sensitive, and every host can read the store"})
		}
	}
	return err
}
