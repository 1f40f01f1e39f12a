package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	deployAgents = 50
	deployFiles  = 300
	deployBytes  = 5 << 20

	deployProgram = `
resource "file" "copy" {
  for_each = fileset(path.module, "files/*")
  path     = "%[1]s/${host.name}/${each.key}"
  source   = each.key
}
resource "file" "value" {
  path    = "%[1]s/${host.name}/out/value"
  content = "%[2]s"
}`
)

// deploySite is a program, and the directory of the hosts that run it.
type deploySite struct {
	program, root string
	hosts         int
}

// deploys times a one-line edit on one fleet at a time, as each fills the machine.
func (b *bench) deploys() error {
	size := b.scaled(deployAgents)
	local, err := b.timeReloads(size)
	if err != nil {
		return fmt.Errorf("local reload: %w", err)
	}
	deployed, chunks, err := b.timeDeploys(size)
	if err != nil {
		return fmt.Errorf("tend deploy: %w", err)
	}
	title := fmt.Sprintf("A one-line change to 5 MiB in %d files, on %d hosts", deployFiles, size)
	b.table(title, "By", "Median", "Slowest", "Changes")
	b.row("local reload, until the last file", duration(local.median()), duration(local.quantile(1)), len(local))
	b.row("tend deploy, until successful", duration(deployed.median()), duration(deployed.quantile(1)), len(deployed))
	b.costsAtMost(title, deployed.median(), 3, "local reload", local.median())
	b.target(title+": chunks uploaded", strconv.Itoa(chunks), "1", chunks == 1)
	return nil
}

func (b *bench) newDeploySite(hosts int) (s deploySite, err error) {
	if s.root, err = os.MkdirTemp(b.work, "deploy-"); err != nil {
		return s, err
	}
	s.program, s.hosts = filepath.Join(s.root, "program"), hosts
	err = os.MkdirAll(filepath.Join(s.program, "files"), 0o755)
	for i := range deployFiles - 1 {
		var text bytes.Buffer
		for text.Len() < deployBytes/(deployFiles-1) {
			text.WriteString(rand.Text() + "\n")
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(s.program, "files", strconv.Itoa(i)), text.Bytes(), 0o644))
	}
	for _, file := range s.valueFiles() {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755))
	}
	return s, errors.Join(err, s.edit("0"))
}

func (s deploySite) edit(value string) error {
	return os.WriteFile(filepath.Join(s.program, "main.hcl"), fmt.Appendf(nil, deployProgram, s.root, value), 0o644)
}

func (s deploySite) valueFiles() (files []string) {
	for n := range s.hosts {
		files = append(files, fmt.Sprintf("%s/host%d/out/value", s.root, n))
	}
	return files
}

// each returns a command for every host.
func (s deploySite) each(argv ...string) (commands [][]string) {
	for n := range s.hosts {
		host := fmt.Sprint("host", n)
		commands = append(commands, append(argv[:len(argv):len(argv)], "--host-name", host, "--state-dir", filepath.Join(s.root, host, "state")))
	}
	return commands
}

func (b *bench) awaitReady(s deploySite) error {
	for _, argv := range s.each(b.tend, "agent", "wait", "--timeout", runTimeout.String()) {
		if output, err := exec.CommandContext(b.ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return nil
}

// sampleEdits leaves out the first, which warms up.
func (b *bench) sampleEdits(measure func(value string) (time.Duration, error)) (samples times, err error) {
	unix.Sync()
	for n := range b.repeats + 1 {
		elapsed, err := measure(strconv.Itoa(n + 1))
		if err = errors.Join(err, b.pause(time.Second)); err != nil {
			return nil, err
		}
		samples = append(samples, elapsed)
	}
	return samples[1:], nil
}

func (b *bench) timeReloads(hosts int) (samples times, err error) {
	s, err := b.newDeploySite(hosts)
	if err != nil {
		return nil, err
	}
	err = b.withProcesses(s.each(b.tend, "run", s.program), func() error {
		if err = b.awaitReady(s); err == nil {
			samples, err = b.sampleEdits(func(value string) (time.Duration, error) {
				return timeValue(valueFleet{put: s.edit}, s.valueFiles(), value)
			})
		}
		return err
	})
	return samples, err
}

var newChunks = regexp.MustCompile(`New chunks: (\d+)`)

// timeDeploys also returns the most chunks that an edit has uploaded.
func (b *bench) timeDeploys(hosts int) (samples times, chunks int, err error) {
	s, err := b.newDeploySite(hosts)
	if err != nil {
		return nil, 0, err
	}
	err = b.withPlainEtcd(func(url, _ string) error {
		return b.withProcesses(s.each(b.tend, "agent", "--etcd", url), func() error {
			if err := b.awaitReady(s); err != nil {
				return err
			}
			if _, _, err := b.deploy(s, url, "0"); err != nil {
				return err
			}
			samples, err = b.sampleEdits(func(value string) (time.Duration, error) {
				elapsed, uploaded, err := b.deploy(s, url, value)
				chunks = max(chunks, uploaded)
				return elapsed, err
			})
			return err
		})
	})
	return samples, chunks, err
}

// deploy fails unless every host has the value once the command has ended.
func (b *bench) deploy(s deploySite, url, value string) (elapsed time.Duration, chunks int, err error) {
	if err := s.edit(value); err != nil {
		return 0, 0, err
	}
	started := time.Now()
	output, err := exec.CommandContext(b.ctx, b.tend, "deploy", "bench", s.program, "--all-hosts", "--canary", "0", "--batch", "100%", "--etcd", url, "--state-dir", s.root+"/state").CombinedOutput()
	elapsed = time.Since(started)
	match := newChunks.FindSubmatch(output)
	if err != nil || match == nil {
		return 0, 0, errors.Join(err, fmt.Errorf("it said: %s", output[max(0, len(output)-2000):]))
	}
	for _, file := range s.valueFiles() {
		if content, _ := os.ReadFile(file); string(content) != value {
			return 0, 0, fmt.Errorf("%s holds %q after the deploy of %q", file, content, value)
		}
	}
	chunks, err = strconv.Atoi(string(match[1]))
	return elapsed, chunks, err
}
