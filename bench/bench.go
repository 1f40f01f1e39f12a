package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const module = "github.com/tend/tend"

// bench is one run of the benchmark.
type bench struct {
	options
	report
	ctx     context.Context
	work    string // the temporary directory
	floor   string
	sandbox sandbox
	sites   map[siteKey]*site
}

func newBench(ctx context.Context, o options, out io.Writer) (*bench, error) {
	if o.repeats < 1 || o.scale <= 0 {
		return nil, errors.New("-repeats and -scale must be positive")
	}
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	if err := checkDisk(dir); err != nil {
		return nil, err
	}
	b := &bench{options: o, report: report{out: out}, ctx: ctx, sites: map[siteKey]*site{}}
	if b.work, err = os.MkdirTemp(dir, "tend-bench-"); err != nil {
		return nil, err
	}
	if err := b.buildTools(); err != nil {
		return nil, errors.Join(err, b.close())
	}
	b.printf("# tend benchmark\n\n%s/%s, %d CPUs, scale %g, in %s.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.scale, dir)
	b.choosePeers()
	return b, nil
}

func checkDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if stat.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is in memory, where durability is free; choose a disk with -dir", dir)
	}
	return nil
}

func (b *bench) buildTools() (err error) {
	if b.floor, err = b.build("bench/floor"); err != nil {
		return err
	}
	if b.tend == "" {
		b.tend, err = b.build("cmd/tend")
	} else {
		b.tend, err = filepath.Abs(b.tend)
	}
	return err
}

func (b *bench) build(pkg string) (string, error) {
	binary := filepath.Join(b.work, filepath.Base(pkg))
	command := exec.CommandContext(b.ctx, "go", "build", "-o", binary, module+"/"+pkg)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return binary, nil
}

// choosePeers leaves the peers that are installed and can be kept off the network.
func (b *bench) choosePeers() {
	var err error
	if b.sandbox, err = newSandbox(); err != nil {
		b.printf("No peer is run, as no network namespace can be made to keep it on this machine: %v.\n", err)
		b.peers = nil
		return
	}
	b.printf("Every process has a network namespace of its own, and its time includes making that.\n")
	b.peers = slices.DeleteFunc(slices.Clone(b.peers), func(p peer) bool {
		_, err := exec.LookPath(p.program)
		if err != nil {
			b.printf("%s is left out: %s is not on PATH.\n", p.name, p.program)
		}
		return err != nil
	})
}

// scaled applies -scale to a size.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 1) }

// pause lets the machine come to rest.
func (b *bench) pause(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
	}
	return b.ctx.Err()
}

func (b *bench) close() error {
	if b.keep {
		b.printf("\nThe programs, trees and logs are in %s.\n", b.work)
		return nil
	}
	return os.RemoveAll(b.work)
}
