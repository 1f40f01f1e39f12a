package main

import (
	"strings"
	"testing"
)

const events = `{"Action":"pass","Package":"p","Test":"TestGood"}
{"Action":"output","Package":"p","Test":"TestRoot","Output":"    a_test.go:3: needs root\n"}
{"Action":"output","Package":"p","Test":"TestRoot","Output":"--- SKIP: TestRoot (0.00s)\n"}
{"Action":"skip","Package":"p","Test":"TestRoot"}
{"Action":"output","Package":"p","Test":"TestBad","Output":"got 1, want 2\n"}
{"Action":"fail","Package":"p","Test":"TestBad"}
{"Action":"skip","Package":"without/tests"}
`

func TestSkipsAreNamedAndFailOnlyWhenStrict(t *testing.T) {
	const want = "got 1, want 2\nskipped p TestRoot: a_test.go:3: needs root\n1 passed, 1 failed, 1 skipped\n"
	for _, strict := range []bool{false, true} {
		var out strings.Builder
		if err := summarise(strings.NewReader(events), &out, strict); (err != nil) != strict {
			t.Errorf("strict is %v, but the error is %v", strict, err)
		}
		if out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	}
}
