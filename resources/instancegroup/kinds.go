// Package instancegroup has the kinds that declare and read groups of hosts.
package instancegroup

import (
	_ "embed"
	"sync"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
)

var (
	//go:embed instance_group.md
	resourceDoc string
	//go:embed data_instance_group.md
	dataDoc string
)

// Kinds returns the resource and the data source.
func Kinds(host *etcd.Host) []*resource.Kind {
	common := &shared{host: host}
	return []*resource.Kind{
		{Name: "instance_group", Doc: resourceDoc, Cluster: true, Outputs: outputs{}, New: func() resource.Resource { return &group{shared: common} }},
		{Name: "instance_group", Doc: dataDoc, Data: true, Outputs: reading{}, New: func() resource.Resource { return &source{host: host} }},
	}
}

// shared is what the groups of one process have in common.
type shared struct {
	host *etcd.Host
	// assigning keeps them from all assigning at once, when only one can win.
	assigning sync.Mutex
	// warned has the last warning of each, which any change of members would repeat.
	warned sync.Map
}

func claim(name string) resource.Thing { return resource.Thing{Space: "instance group", Name: name} }
