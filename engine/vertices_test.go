package engine_test

import (
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/schema"
)

// option amends a vertex, as a line of its block would.
type option func(*spec.Vertex)

// item returns item.NAME, which manages /NAME.
func (h *host) item(name, value string, options ...option) *spec.Vertex {
	return h.vertex("item", "item."+name, &item{Path: "/" + name, Value: value, host: h}, options)
}

func (h *host) task(name string, options ...option) *spec.Vertex {
	return h.vertex("task", "task."+name, &task{Name: name, host: h}, options)
}

// data returns data.NAME, which reads /NAME.
func (h *host) data(name string, options ...option) *spec.Vertex {
	return h.vertex("data", "data."+name, &reading{Path: "/" + name, host: h}, append(options, wanted))
}

func (h *host) vertex(kind, address string, resource resource.Resource, options []option) *spec.Vertex {
	return amended(&spec.Vertex{Address: address, Kind: h.kinds[kind], Resource: resource, Lifecycle: defaults(), Dir: h.dir}, options)
}

func (h *host) gate(address, command string) *spec.Vertex {
	v := &spec.Vertex{Address: address, Lifecycle: defaults(), Dir: h.dir}
	v.Lifecycle.Verify.Shell = command
	return v
}

func (h *host) placeholder(address string, options ...option) *spec.Vertex {
	return amended(&spec.Vertex{Address: address, Kind: h.kinds["item"], Unknown: true}, options)
}

func join(address string, options ...option) *spec.Vertex {
	return amended(&spec.Vertex{Address: address}, options)
}

func defaults() *spec.Lifecycle {
	lifecycle := &spec.Lifecycle{}
	schema.Of(lifecycle).SetDefaults(lifecycle)
	return lifecycle
}

func amended(v *spec.Vertex, options []option) *spec.Vertex {
	for _, amend := range options {
		amend(v)
	}
	return v
}

func at(address string) option { return func(v *spec.Vertex) { v.Address = address } }

func after(address string) option {
	return func(v *spec.Vertex) { v.After = append(v.After, spec.Edge{Address: address}) }
}

func refreshOn(address string) option {
	return func(v *spec.Vertex) { v.After = append(v.After, spec.Edge{Address: address, Refresh: true}) }
}

func notify(address string) option {
	return func(v *spec.Vertex) { v.Before = append(v.Before, spec.Edge{Address: address, Refresh: true}) }
}

// instanceOf makes the vertex the instance of a block that has its old address as its key.
func instanceOf(block string) option {
	return func(v *spec.Vertex) {
		v.Address = block + "[" + v.Address + "]"
		notify(block)(v)
	}
}

func gatedBy(address string) option { return func(v *spec.Vertex) { v.Gate = address } }
func onRemove(policy string) option { return func(v *spec.Vertex) { v.Lifecycle.OnRemove = policy } }
func retries(n int) option          { return func(v *spec.Vertex) { v.Lifecycle.Retry = n } }
func timeout(d time.Duration) option {
	return func(v *spec.Vertex) { v.Lifecycle.Timeout = d }
}

func wanted(v *spec.Vertex)    { v.WantOutputs = true }
func unknown(v *spec.Vertex)   { v.Unknown = true }
func noop(v *spec.Vertex)      { v.Lifecycle.Noop = true }
func sensitive(v *spec.Vertex) { v.Sensitive = []string{"value"} }
func oneAtATime(v *spec.Vertex) {
	v.Lifecycle.Semaphores = []spec.Semaphore{{Address: "semaphore.one", Limit: 1}}
}
