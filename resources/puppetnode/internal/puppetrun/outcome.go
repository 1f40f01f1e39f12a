package puppetrun

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/internal/secret"
)

// Status is how a run ended.
type Status string

// The statuses. Only Ready is a success.
const (
	Ready    Status = "ready"
	Error    Status = "error"
	Hung     Status = "hung"     // another Puppet did not end in time, so none was started
	Disabled Status = "disabled" // the message is the one given to `puppet agent --disable`
)

// Outcome is the result of one run. Its texts are Puppet's, of bounded length.
type Outcome struct {
	Status Status `json:"status"`
	// Message says why, unless the status is Ready.
	Message string `json:"message,omitempty"`
	// Failures are the first failed resources by name, and Failed counts all.
	Failures []Failure `json:"failures,omitempty"`
	Failed   int       `json:"failed,omitempty"`
	Changed  int       `json:"changed,omitempty"`
	// Transaction is the id under which Puppet has reported the run, if it has.
	Transaction string `json:"transaction,omitempty"`
}

// Failure is a resource that failed to converge or to restart.
type Failure struct {
	Resource string `json:"resource"`
	Message  string `json:"message"`
}

func failure(err error) Outcome { return Outcome{Status: Error, Message: err.Error()} }

// scrubbed hides the secrets of this host's own programs, which a command of Puppet may print.
func (v Outcome) scrubbed() Outcome {
	scrub := secret.Process.ScrubOutput
	v.Message = scrub(v.Message)
	for i, f := range v.Failures {
		v.Failures[i] = Failure{scrub(f.Resource), scrub(f.Message)}
	}
	return v
}

// withoutQuotes keeps of an outcome only the types that failed, and the lines of the
// manifest that Puppet blames. Even a title may hold a secret, as an exec's often does.
func (v Outcome) withoutQuotes() Outcome {
	if v.Status == Ready {
		return v
	}
	places := regexp.MustCompile(`file: manifest\.pp, line: \d+`).FindAllString(v.Message, mostMessages)
	for i, f := range v.Failures {
		typeName, _, _ := strings.Cut(f.Resource, "[")
		v.Failures[i] = Failure{Resource: typeName + "[" + secret.Placeholder + "]"}
	}
	v.Message = strings.Join(append([]string{"the run failed", "what Puppet said is left out, as it may quote a sensitive argument"}, slices.Compact(places)...), "\n")
	return v
}

type report struct {
	Transaction   string `yaml:"transaction_uuid"`
	Status        string
	Completed     bool   `yaml:"transaction_completed"`
	CachedCatalog string `yaml:"cached_catalog_status"`
	Environment   string
	Noop          bool
	NoopPending   bool                      `yaml:"noop_pending"`
	Resources     map[string]resourceStatus `yaml:"resource_statuses"`
}

type resourceStatus struct {
	Changed, Failed bool
	FailedToRestart bool `yaml:"failed_to_restart"`
	Events          []struct{ Status, Message string }
}

func readReport(path string) (r report, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return r, errors.New("there is no report")
	}
	if err := yaml.Unmarshal(text, &r); err != nil {
		return report{}, fmt.Errorf("its report cannot be read: %w", err)
	}
	return r, nil
}

// observations is all that is known of a run. No single part of it can be trusted.
type observations struct {
	ended       error
	report      report
	reportErr   error
	log         *runLog
	environment string
}

func outcomeOf(e observations) Outcome {
	v := Outcome{Status: Ready, Transaction: e.report.Transaction}
	for _, name := range slices.Sorted(maps.Keys(e.report.Resources)) {
		status := e.report.Resources[name]
		if status.Changed {
			v.Changed++
		}
		if status.Failed || status.FailedToRestart {
			v.Failed++
			if v.Failed <= mostMessages {
				v.Failures = append(v.Failures, Failure{e.log.clean(name), e.log.clean(status.reasons())})
			}
		}
	}
	if problem := e.problem(v.Failed); problem != "" {
		v.Status, v.Message = Error, strings.Join(append([]string{e.log.clean(problem)}, e.log.errors...), "\n")
	}
	return v
}

// problem returns the first reason why the run is no success.
func (e observations) problem(failed int) string {
	const unchanged, changed = 0, 2 // with --detailed-exitcodes
	r, status := e.report, exitStatus(e.ended)
	switch {
	case failed == 1:
		return "1 resource failed"
	case failed > 1:
		return fmt.Sprintf("%d resources failed", failed)
	case status != unchanged && status != changed:
		return "the run failed: " + strings.Replace(e.ended.Error(), shell, "puppet", 1)
	case e.reportErr != nil:
		return "the run cannot be judged: " + e.reportErr.Error()
	case r.Transaction == "" || !r.Completed:
		return "the run was not completed"
	case r.CachedCatalog != "not_used":
		return "a cached catalog was applied"
	case r.Status != "changed" && r.Status != "unchanged":
		return fmt.Sprintf("the run's status is %q", r.Status)
	case e.environment != "" && r.Environment != e.environment:
		return fmt.Sprintf("the run was in the environment %q, not %q", r.Environment, e.environment)
	case r.Noop && r.NoopPending:
		return "resources are out of sync, and Puppet's noop setting keeps them so"
	}
	return ""
}

func (s resourceStatus) reasons() string {
	var reasons []string
	for _, event := range s.Events {
		if event.Status == "failure" {
			reasons = append(reasons, event.Message)
		}
	}
	return strings.Join(reasons, "\n")
}

// exitStatus is -1 for a process that did not exit by itself.
func exitStatus(ended error) int {
	if exit, ok := errors.AsType[*proc.ExitError](ended); ok {
		return exit.Status
	} else if ended != nil {
		return -1
	}
	return 0
}
