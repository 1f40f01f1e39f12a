package funcs

import "github.com/zclconf/go-cty/cty"

// These exist so that a Terraform user is told what to do instead.
func refusedEntries() []entry {
	const (
		useClock  = `use data "clock" for the time`
		useRandom = "use a random resource, which is made once and kept"
	)
	return []entry{
		refused("bcrypt(arguments...)", useRandom+", or give a hash made beforehand"),
		refused("plantimestamp(arguments...)", useClock),
		refused("timestamp(arguments...)", useClock),
		refused("uuid(arguments...)", useRandom+", or uuidv5"),
	}
}

func refused(signature, advice string) entry {
	return entry{signature, "Always an error, as it would never converge: " + advice + ".", raw(func([]cty.Value) (cty.Value, error) {
		return cty.NilVal, safef("it gives a new value each time, so the program would never converge; %s", advice)
	})}
}
