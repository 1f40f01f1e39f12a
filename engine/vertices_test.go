package engine_test

import (
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/internal/schema"
)

// option amends a vertex, as a line of its block would.
type option func(*engine.Vertex)

// item returns item.NAME, which manages /NAME.
func (h *host) item(name, value string, options ...option) *engine.Vertex {
	return h.vertex("item", "item."+name, &item{Path: "/" + name, Value: value, host: h}, options)
}

func (h *host) task(name string, options ...option) *engine.Vertex {
	return h.vertex("task", "task."+name, &task{Name: name, host: h}, options)
}

// data returns data.NAME, which reads /NAME.
func (h *host) data(name string, options ...option) *engine.Vertex {
	return h.vertex("data", "data."+name, &reading{Path: "/" + name, host: h}, append(options, wanted))
}

func (h *host) vertex(kind, address string, resource engine.Resource, options []option) *engine.Vertex {
	return amended(&engine.Vertex{Address: address, Kind: h.kinds[kind], Resource: resource, Lifecycle: defaults(), Dir: h.dir}, options)
}

func (h *host) gate(address, command string) *engine.Vertex {
	v := &engine.Vertex{Address: address, Lifecycle: defaults(), Dir: h.dir}
	v.Lifecycle.Verify.Shell = command
	return v
}

func (h *host) placeholder(address string, options ...option) *engine.Vertex {
	return amended(&engine.Vertex{Address: address, Kind: h.kinds["item"], Unknown: true}, options)
}

func join(address string, options ...option) *engine.Vertex {
	return amended(&engine.Vertex{Address: address}, options)
}

func defaults() *engine.Lifecycle {
	lifecycle := &engine.Lifecycle{}
	schema.Of(lifecycle).SetDefaults(lifecycle)
	return lifecycle
}

func amended(v *engine.Vertex, options []option) *engine.Vertex {
	for _, amend := range options {
		amend(v)
	}
	return v
}

func at(address string) option { return func(v *engine.Vertex) { v.Address = address } }

func after(address string) option {
	return func(v *engine.Vertex) { v.After = append(v.After, engine.Edge{Address: address}) }
}

func refreshOn(address string) option {
	return func(v *engine.Vertex) { v.After = append(v.After, engine.Edge{Address: address, Refresh: true}) }
}

func notify(address string) option {
	return func(v *engine.Vertex) { v.Before = append(v.Before, engine.Edge{Address: address, Refresh: true}) }
}

// instanceOf makes the vertex the instance of a block that has its old address as its key.
func instanceOf(block string) option {
	return func(v *engine.Vertex) {
		v.Address = block + "[" + v.Address + "]"
		notify(block)(v)
	}
}

func gatedBy(address string) option { return func(v *engine.Vertex) { v.Gate = address } }
func onRemove(policy string) option { return func(v *engine.Vertex) { v.Lifecycle.OnRemove = policy } }
func retries(n int) option          { return func(v *engine.Vertex) { v.Lifecycle.Retry = n } }
func timeout(d time.Duration) option {
	return func(v *engine.Vertex) { v.Lifecycle.Timeout = d }
}

func wanted(v *engine.Vertex)    { v.WantOutputs = true }
func unknown(v *engine.Vertex)   { v.Unknown = true }
func noop(v *engine.Vertex)      { v.Lifecycle.Noop = true }
func sensitive(v *engine.Vertex) { v.Sensitive = []string{"value"} }
func oneAtATime(v *engine.Vertex) {
	v.Lifecycle.Semaphores = []engine.Semaphore{{Address: "semaphore.one", Limit: 1}}
}
