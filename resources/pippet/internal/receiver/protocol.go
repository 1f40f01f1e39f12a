// Package receiver keeps Puppet running, and has it check and change resources.
// The half that runs in Puppet is in ruby/.
//
// A batch is one line of JSON, a list of requests. The receiver announces each
// one's turn with begun, and then answers it with changes and with done. Before a
// request that is no noop it reads one more line: true to go on, false to skip.
package receiver

// Request is one resource to check or to change.
type Request struct {
	Type   string         `json:"type"`
	Title  string         `json:"title"`
	Params map[string]any `json:"params"`
	Noop   bool           `json:"noop"`
	// Refresh sends the resource, or all that it contains, one refresh.
	Refresh bool `json:"refresh,omitempty"`
	// Sensitive keeps the values of Params out of the result.
	Sensitive bool `json:"sensitive,omitempty"`
	// List asks only what it manages. Each change then has a name, and the property "tree"
	// if that fills a directory.
	List bool `json:"list,omitempty"`
	// Spare has the [Change.Name] of each inner resource to leave alone.
	Spare []string `json:"spare,omitempty"`
}

// Result is what Puppet changed, or under noop would change.
type Result struct {
	Changes  []Change
	Warnings []string
}

// Change is one property that is out of sync.
type Change struct {
	Property string `json:"property"`
	Before   string `json:"before"`
	After    string `json:"after"`
	// Resource is set if it is not the one that was asked for, but one within: as
	// Puppet refers to it, and in Name as "type:name".
	Resource string `json:"resource"`
	Name     string `json:"name"`
	// Generated says that no code declares it, as with the files that a purge finds.
	Generated bool `json:"generated"`
	// Root is the declared directory in which such a file was found.
	Root string `json:"root"`
}

type numberedRequest struct {
	ID int `json:"id"`
	Request
}

type message struct {
	Ready bool `json:"ready"`
	// Stale refuses a batch, since the modules' Ruby code has changed.
	Stale bool `json:"stale"`

	ID       int      `json:"id"`
	Begun    bool     `json:"begun"`
	Changes  []Change `json:"changes"`
	Done     bool     `json:"done"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
}
