package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tend/tend/internal/throwaway"
	"github.com/tend/tend/internal/throwaway/debs"
)

const (
	trialArgument = "trial"
	trialDir      = "/run/trial"
	// trialBudget ends the repeats of a slow tool.
	trialBudget = 10 * time.Second
)

// contender is a tool with its one input file.
type contender struct {
	name, file, text string
	argv             []string
}

func runTrial(order string) {
	if !throwaway.Inside() {
		check(errors.New("a trial runs only on a throwaway host"))
	}
	var t trial
	check(json.Unmarshal([]byte(order), &t))
	check(os.Mkdir(trialDir, 0o755))
	check(os.Chdir(trialDir))
	timings := map[string]func() []timing{"packages": t.check, "install": t.install, "service": t.start}[t.Row]()
	check(json.NewEncoder(os.Stdout).Encode(timings))
}

// runClean runs a command with none of the user's settings.
func runClean(argv ...string) string {
	command := exec.Command(argv[0], argv[1:]...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + trialDir, "LANG=C.UTF-8", "ANSIBLE_PIPELINING=true"}
	return output(command)
}

func shell(script string) { runClean("sh", "-ec", script) }

// contenders returns tend and the chosen peers, given what each is to do.
func (t trial) contenders(hcl, manifest, task string) []contender {
	const play = "- hosts: localhost\n  connection: local\n  gather_facts: false\n" +
		"  vars: { ansible_python_interpreter: \"{{ ansible_playbook_python }}\" }\n  tasks:\n    - "
	return slices.DeleteFunc([]contender{
		{"tend", "main.hcl", hcl, []string{t.Tend, "apply", "--state-dir", "state", "main.hcl"}},
		{"Puppet", "site.pp", manifest, []string{"puppet", "apply", "site.pp"}},
		{"Ansible", "play.yml", play + task + "\n", []string{"ansible-playbook", "--inventory", "localhost,", "play.yml"}},
	}, func(e contender) bool { return e.name != "tend" && !slices.Contains(t.Peers, e.name) })
}

// race times the contenders in turns, between a script that prepares and one that must agree.
func (t trial) race(contenders []contender, prepare string, verify func(contender) string) []timing {
	timings := make([]timing, len(contenders))
	for range t.Repeats {
		for i, e := range contenders {
			if timings[i].Times.sum() >= trialBudget {
				continue
			}
			writeFile(cmp.Or(e.file, "unused"), e.text)
			shell(prepare)
			started := time.Now()
			runClean(e.argv...)
			timings[i] = timing{e.name, append(timings[i].Times, time.Since(started))}
			shell(verify(e) + " # after " + e.name)
		}
	}
	return timings
}

// offerPackages gives tend and Puppet a resource for each, and Ansible its fastest form: one task.
func (t trial) offerPackages() (names []string, contenders []contender) {
	var packages []debs.Package
	for i := range t.Size {
		names = append(names, fmt.Sprint("trial", i))
		packages = append(packages, debs.Package{Name: names[i]})
	}
	list, _ := json.Marshal(names) // a list in all three languages
	contenders = t.contenders(
		fmt.Sprintf("resource \"package\" \"p\" {\n  for_each = %s\n  name = each.key\n}\n", list),
		fmt.Sprintf("package { %s: ensure => installed }\n", list),
		fmt.Sprintf("ansible.builtin.apt: { name: %s }", list))
	check(debs.Build(trialDir+"/debs", packages...))
	check(debs.Use(trialDir + "/debs"))
	writeFile("main.hcl", contenders[0].text)
	runClean(contenders[0].argv...) // installs them, and leaves a fresh index for all
	return names, contenders
}

const forgetHistory = ": >/var/log/apt/history.log; "

func (t trial) hasInstalled(transactions string) string {
	return fmt.Sprintf(`test "$(dpkg -l 'trial*' | grep -c ^ii)" = %d; test "$(grep -c ^Start-Date /var/log/apt/history.log)" %s`, t.Size, transactions)
}

func (t trial) check() []timing {
	_, contenders := t.offerPackages()
	return t.race(contenders, forgetHistory, func(contender) string { return t.hasInstalled("= 0") })
}

func (t trial) install() []timing {
	names, contenders := t.offerPackages()
	contenders = slices.Insert(contenders, 1, contender{name: "apt-get install", argv: append([]string{"apt-get", "-qy", "install"}, names...)})
	return t.race(contenders, forgetHistory+"rm -rf state; dpkg --purge "+strings.Join(names, " "), func(e contender) string {
		if e.name == "tend" {
			return t.hasInstalled("= 1")
		}
		return t.hasInstalled("-ge 1")
	})
}

func (t trial) start() []timing {
	const unit = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=exec\nExecStart=sleep infinity\n"
	check(os.WriteFile("/etc/systemd/system/trial.service", []byte(unit), 0o644))
	// A target wants it, as one does any real service, or systemd would forget it whenever it stops.
	shell("systemctl add-wants throwaway.target trial.service")
	contenders := t.contenders("resource \"service\" \"s\" {\n  name = \"trial\"\n  state = \"running\"\n}\n",
		"service { 'trial': ensure => running, provider => systemd }\n", "ansible.builtin.systemd: { name: trial, state: started }")
	contenders[0].name = "tend apply"
	contenders = slices.Insert(contenders, 0, contender{name: "systemctl start", argv: []string{"systemctl", "start", "trial"}})
	timings := t.race(contenders, "systemctl stop trial", func(contender) string { return "systemctl is-active trial" })
	return slices.Insert(timings, 0, timing{"tend's agent, from the stop", t.repairs()})
}

// repairs takes the times from systemd's own clock, so that looking disturbs nothing.
func (t trial) repairs() (samples times) {
	const most, rest = 20, 300 * time.Millisecond // more would count as flapping
	shell("systemctl stop trial")
	check(exec.Command(t.Tend, "run", "--state-dir", "state", "main.hcl").Start()) // it ends with the host
	for range min(3*t.Repeats, most) + 1 {
		time.Sleep(rest)
		shell("timeout 60 sh -c 'until systemctl -q is-active trial; do sleep 0.1; done'")
		samples = append(samples, timestamp("ActiveEnterTimestampMonotonic")-timestamp("InactiveEnterTimestampMonotonic"))
		shell("systemctl stop trial")
	}
	return samples[1:] // the first is the agent's own start
}

func timestamp(property string) time.Duration {
	return time.Duration(must(strconv.Atoi(runClean("systemctl", "show", "--value", "--property", property, "trial")))) * time.Microsecond
}
