package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tend/tend/internal/wait"
)

// A row runs as a test does: its first failure ends it, and what it has started is then
// cleaned up. So only the row's own goroutine may call check.

// failure is what check panics with.
type failure struct{ error }

// check ends the row, unless the error is nil.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// must is check for a call that also returns a value.
func must[T any](value T, err error) T {
	check(err)
	return value
}

// try runs a function in a scope, and returns the error that ends it, if one does.
func (b *bench) try(run func()) (err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case failure:
			err = problem.error
		default:
			panic(problem)
		}
	}()
	b.scope(run)
	return nil
}

// cleanup has a function called as the present scope ends, the latest first.
func (b *bench) cleanup(undo func()) { b.cleanups = append(b.cleanups, undo) }

// scope runs a function, and then cleans up after it.
func (b *bench) scope(run func()) {
	outer := b.cleanups
	b.cleanups = nil
	defer func() {
		for _, undo := range slices.Backward(b.cleanups) {
			undo()
		}
		b.cleanups = outer
	}()
	run()
}

// pause lets the machine come to rest.
func (b *bench) pause(d time.Duration) { check(wait.Sleep(b.ctx, d)) }

// await repeats a test until it passes, or returns its last error.
func (b *bench) await(interval, limit time.Duration, test func() error) error {
	for deadline := time.Now().Add(limit); ; b.pause(interval) {
		if err := test(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", limit, err)
		}
	}
}

func (b *bench) tempDir(prefix string) string { return must(os.MkdirTemp(b.work, prefix)) }

func writeFile(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
}
