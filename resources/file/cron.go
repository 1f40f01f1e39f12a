package file

import (
	"context"
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/file/internal/crontab"
	"github.com/tend/tend/resources/internal/lines"
)

//go:embed cron.md
var cronDoc string

var (
	cronName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	cronUser = regexp.MustCompile(`^[^\s\x00-\x1f#*=/:]*[^\s\x00-\x1f#*=/:0-9][^\s\x00-\x1f#*=/:]*$`)
)

type cron struct {
	Name      string            `tend:"name,required" doc:"The name of the job's file: letters, digits, dashes and underscores, since cron passes over any other."`
	State     string            `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the job must exist."`
	Schedule  string            `tend:"schedule" doc:"Five fields, such as \"*/15 2-5 * * mon-fri\", or a word such as \"@daily\" or \"@reboot\". Required unless the job is absent."`
	Command   string            `tend:"command,bulk" doc:"A shell command, as you would type it: % and line ends need no escaping. Required unless the job is absent."`
	User      string            `tend:"user" default:"root" doc:"The name of the user who runs it."`
	Env       map[string]string `tend:"env,bulk" doc:"Variables for the job and for cron, such as PATH and MAILTO."`
	Directory string            `tend:"directory,path" default:"/etc/cron.d" doc:"Where cron looks for such files."`

	commits *committer
}

func (c *cron) path() string {
	if c.Name == "" || c.Directory == "" {
		return "" // not known yet
	}
	return filepath.Join(c.Directory, c.Name)
}

func (c *cron) Validate() error {
	var found problems
	found.check(cronName.MatchString(c.Name), "name", "cron reads only files whose names are made of letters, digits, dashes and underscores")
	if c.State != stateAbsent {
		found.check(cronUser.MatchString(c.User), "user", "it must be a user's name, which cron does not take as a number")
		found.blame("schedule", crontab.CheckSchedule(c.Schedule))
		c.content(&found)
	}
	return found.join()
}

func (c *cron) content(found *problems) string {
	text := []string{"# Managed by tend."}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		assignment, err := crontab.Variable(name, c.Env[name])
		found.blame("env", err)
		text = append(text, assignment)
	}
	command, err := crontab.Command(c.Command)
	found.blame("command", err)
	return lines.Join(append(text, strings.Join(append(strings.Fields(c.Schedule), c.User, command), " ")))
}

func (c *cron) Claims() resource.Claims {
	claims := claimEntry(c.path(), c.State, fileKind)
	claims.part(resource.PartContent, c.content(new(problems)))
	for _, attribute := range attributeNames[:groupID] {
		claims.part(attribute, "as cron needs it")
	}
	claims.need(resource.User(c.User))
	return claims.Claims
}

func (c *cron) Watch(w resource.Watch) { w.Entry(c.path()) }

func (c *cron) CheckApply(ctx context.Context, run resource.Run) error {
	return converge(job{ctx, run, c.commits, c.path()}, false, c.describe)
}

func (c *cron) Revert(ctx context.Context, run resource.Run) error {
	return revert(job{ctx, run, c.commits, c.path()})
}

func (c *cron) describe(p *plan) error {
	want, err := c.goal(p.run)
	if err != nil {
		return err
	}
	return p.addOwn(want)
}

// goal minds that cron silently passes over a file with an unknown user, another
// owner than its own, or write permission for others.
func (c *cron) goal(run resource.Run) (goal, error) {
	if c.State == stateAbsent {
		return absence(), nil
	}
	var found problems
	want := goal{kind: fileKind, field: "command", content: literal(c.content(&found))}
	want.attributes = attributes{modeBits: newFileMode, ownerID: os.Geteuid(), groupID: unset}
	if want.secret = run.Info().IsSensitive("command") || run.Info().IsSensitive("env"); want.secret {
		want.attributes[modeBits] = newSecretMode
	}
	if _, _, err := proc.LookupUser(c.User); err != nil {
		return want, err
	}
	return want, found.join()
}
