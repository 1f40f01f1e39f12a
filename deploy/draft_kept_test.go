package deploy

import "testing"

func TestKindOf(t *testing.T) {
	for address, want := range map[string]string{
		`random.s`:     "random",
		`data.kv.port`: "data",
		`module.a["x.\"].y"].module.b[?].user.u["a.b"]`: "user",
	} {
		got := kindOf(address)
		if got != want {
			t.Errorf("%s is of the kind %q, want %q", address, got, want)
		}
	}
}
