package status

import (
	"testing"
)

func TestBlockAndModuleOfAnAddress(t *testing.T) {
	for address, want := range map[string][2]string{
		`file.a`:                              {`file.a`, ``},
		`data.kv.a["x.y[0]"]`:                 {`data.kv.a`, ``},
		`module.m["a\"].b"].file.f[3]`:        {`module.m["a\"].b"].file.f`, `module.m["a\"].b"]`},
		`module.m[0].module.n.data.file.a[1]`: {`module.m[0].module.n.data.file.a`, `module.m[0].module.n`},
	} {
		if block, module := blockOf(address); block != want[0] || module != want[1] {
			t.Errorf("%s is in the block %s of %s", address, block, module)
		}
	}
}
