package secret

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"
)

// The forms come from the tools that print them.
func TestFormsThatToolsPrint(t *testing.T) {
	const password = `it's "s3cr&t"/p@ss $word`
	var s Scrubber
	s.Add(password, strings.Repeat("a long token ", 12)+"ends")
	for script, leftover := range map[string]string{
		`printf %s "$1" | base64`:                       "=",
		`echo "$1" | base64`:                            "Cg=",
		`printf 'u:%s' "$1" | base64`:                   "dT=",
		`printf 'us:%s' "$1" | base64`:                  "dXM6",
		`printf 'use:%s' "$1" | base64 | tr +/ -_`:      "dXNlO=",
		`printf %s "$2" | base64`:                       "=",
		`printf %s "$1" | od -An -v -tx1 | tr -d ' \n'`: "",
		`printf %q "$1"`:                                "",
		`echo "${1@Q}"`:                                 "'",
		`x=$1; declare -p x | cut -d= -f2`:              `"`,
	} {
		for _, tool := range []string{"bash", "base64", "od"} {
			_, err := exec.LookPath(tool)
			if err != nil {
				t.Skipf("%s is not installed", tool)
			}
		}
		printed, err := exec.Command("bash", "-c", script, "bash", password, strings.Repeat("a long token ", 12)+"ends").Output()
		if err != nil {
			t.Fatal(script, err)
		}
		if got := s.Scrub(string(printed)); strings.Trim(got, leftover+"\n") != Placeholder {
			t.Errorf("%s printed %q, which became %q", script, printed, got)
		}
	}
	for _, form := range []string{`it%27s%20%22s3cr%26t%22%2Fp%40ss%20%24word`, `it%27s+%22s3cr%26t%22%2Fp%40ss+%24word`, `it's \"s3cr\u0026t\"/p@ss $word`, `it's \"s3cr&t\"\/p@ss $word`} {
		if got := s.Scrub(form); got != Placeholder {
			t.Errorf("%s became %q", form, got)
		}
	}
}

func TestLongAndOverlappingSecrets(t *testing.T) {
	var long strings.Builder
	for long.Len() < 1<<20 {
		long.WriteString(rand.Text())
	}
	var s Scrubber
	s.Add(long.String(), "abcdef", "defghi", "sensitive")
	if got := s.Scrub(s.Scrub("<" + long.String() + "> abcdefghi.")); got != "<(sensitive)> (sensitive)." {
		t.Errorf("got %.100q", got)
	}
}

func TestPartsOfSecrets(t *testing.T) {
	var s Scrubber
	s.Add("742")
	s.AddMixed("psql --password Tr0ub4dor&3 connect", "psql --password (sensitive) connect")
	got := s.ScrubParts("could not connect: TR0UB4DOR&3, 3&rod4bu0rT, Tr0ub4, pin=742, port 17420")
	if want := strings.ReplaceAll("could not connect: *, *, *, pin=*, port 17420", "*", Placeholder); got != want {
		t.Errorf("got %q", got)
	}
}

func TestALaterProcessRecognisesWhatWasReplaced(t *testing.T) {
	var first, second, process Scrubber
	first.Add("hunter2-old")
	first.AddMixed("port = 80\npassword = hunter2-old\n", "port = 80\npassword = (sensitive)\n")
	memory := NewMemory()
	if !memory.Update(&first, &Scrubber{}) || memory.Update(&first, &Scrubber{}) {
		t.Error("it must grow just once")
	}
	stored := memory.Bytes()
	if strings.Contains(string(stored), "hunter2") {
		t.Error("the secret is stored")
	}
	memory = NewMemory()
	if memory.UnmarshalBinary(stored[:len(stored)-1]) == nil || memory.UnmarshalBinary(stored) != nil {
		t.Fatal("only the whole must be read")
	}
	for _, s := range []*Scrubber{&second, &process} {
		s.Add("swordfish")
		s.AddMixed("port = 81\npassword = swordfish\n", "port = 81\npassword = (sensitive)\n")
	}
	memory.Update(&second, &process)
	if got := process.Scrub("was hunter2-old, aHVudGVyMi1vbGQ"); got != "was (sensitive), (sensitive)" {
		t.Errorf("got %q", got)
	}
	before, after, ok := process.MaskLines("port = 80\npassword = hunter2-old\npin = 12\n", "port = 81\npassword = swordfish\n", Public)
	if !ok || before != "port = 80\n"+oldLine+"\n"+oldLine+"\n" || after != "port = 81\n"+newLine+"\n" {
		t.Errorf("got %q, %q, %v", before, after, ok)
	}
}

func TestAnUnknownForerunnerIsHidden(t *testing.T) {
	var s Scrubber
	s.Add("swordfish")
	before, _, _ := s.MaskLines("a=1\npassword=hunter2\n", "a=2\npassword=swordfish\n", Unsuspected)
	if strings.Contains(before, "hunter2") {
		t.Errorf("got %q", before)
	}
	before, after, ok := s.MaskLines("a=1\npassword=swordfish\n", "a=2\npassword=swordfish\n", Unsuspected)
	if !ok || before != "a=1\n(sensitive)\n" || after != "a=2\n(sensitive)\n" {
		t.Errorf("got %q, %q, %v", before, after, ok)
	}
}
