package limits_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"testing"
)

// tight is less than the data of these tests, so a tend that held that would die.
var tight = caps{mib: 192, cpuSeconds: 30}

const large = 200 * mib

func TestOutputPastWhatIsKeptIsStreamed(t *testing.T) {
	d := newDir(t, tight)
	d.write("main.hcl", fmt.Sprintf(`resource "exec" "loud" { command = "yes | head -c %d; yes | head -c %[1]d >&2" }`+"\n", large)+
		output(`"${md5(exec.loud.stdout)} ${md5(exec.loud.stderr)}"`))
	d.tend(0, "apply")
	if got, want := d.tend(0, "output", "--raw", ".", "o"), fmt.Sprintf("%x %[1]x", md5.Sum(bytes.Repeat([]byte("y\n"), mib/2))); strings.TrimSpace(got) != want {
		t.Fatalf("got %q, want %q: the first MiB of each", got, want)
	}
}

func TestASourceAndAnOriginalAreStreamed(t *testing.T) {
	d := newDir(t, tight)
	d.sparse("source", large)
	d.sparse("managed", large+1)
	d.write("main.hcl", resource("file", `path = "managed"`, `source = "source"`))
	for _, step := range []struct {
		command string
		size    int64
	}{{"apply", large}, {"revert", large + 1}} {
		d.tend(0, step.command)
		info, err := os.Stat(d.at("managed"))
		d.must(err)
		if info.Size() != step.size {
			t.Fatalf("after %s it has %d bytes, want %d", step.command, info.Size(), step.size)
		}
	}
}
