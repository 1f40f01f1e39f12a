package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// leave starts a command as a killed tend would have left it.
func leave(t *testing.T, script string) (entry, *exec.Cmd) {
	e := entry{Mark: rand.Text(), Program: "sh"}
	command := exec.Command("/bin/sh", "-c", script)
	command.Dir, command.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setsid: true}
	command.Env = append(command.Environ(), markVariable+"="+e.Mark)
	err := command.Start()
	if err != nil {
		t.Fatal(err)
	}
	leader, _ := readProcess(command.Process.Pid)
	e.Leader = leader.identifier
	t.Cleanup(func() {
		session(leader.PID).end()
		_ = command.Wait()
	})
	return e, command
}

func TestKilledNestedCommandEndsWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	r, err := OpenRegister(t.Context(), dir+"/commands", func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	const script = "setsid sh -c 'kill -9 $0; sleep 0.2; touch done' $$ & wait"
	err = Lines(t.Context(), Command{Argv: []string{"/bin/sh", "-c", script}, Dir: dir, Nested: true}, func(string) {})
	_, missing := os.Stat(dir + "/done")
	if err == nil || missing != nil {
		t.Errorf("it ended with %v, and %v", err, missing)
	}
}

func TestWhatAKilledProcessLeft(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		amend  func(*entry)
		ends   bool // whether the work is done when the wait is
	}{
		"a command":                    {"sleep 0.2; touch done", func(e *entry) { e.Drained = true }, true},
		"one whose pid is not listed":  {"sleep 0.2; touch done", func(e *entry) { e.Leader = identifier{} }, true},
		"a child of one that was cut":  {"(sleep 0.2; touch done) >&- 2>&- &", func(*entry) {}, true},
		"a daemon of one that ended":   {"(sleep 300; touch done) &", func(e *entry) { e.Drained = true }, false},
		"one past its timeout":         {"sleep 300; touch done", func(e *entry) { e.Due = time.Now() }, false},
		"a stranger with the same pid": {"sleep 300; touch done", func(e *entry) { e.Leader.Start-- }, false},
	} {
		t.Run(name, func(t *testing.T) {
			e, command := leave(t, test.script)
			test.amend(&e)
			err := e.await(t.Context(), func(string) {})
			done := exec.Command("test", "-e", command.Dir+"/done").Run() == nil
			if err != nil || done != test.ends {
				t.Errorf("done is %v, with %v", done, err)
			}
			if alive := isAlive(command.Process.Pid); alive != (name == "a stranger with the same pid") && !test.ends {
				t.Errorf("alive is %v", alive)
			}
		})
	}
}
