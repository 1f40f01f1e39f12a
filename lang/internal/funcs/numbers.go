package funcs

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func numberEntries() []entry {
	return []entry{
		{"abs(number)", "The number without its sign.", std(stdlib.AbsoluteFunc)},
		{"ceil(number)", "The number rounded up.", std(stdlib.CeilFunc)},
		{"floor(number)", "The number rounded down.", std(stdlib.FloorFunc)},
		{"int(number)", "The number rounded towards zero.", std(stdlib.IntFunc)},
		{"log(number, base)", "The logarithm in a base.", std(stdlib.LogFunc)},
		{"max(number, others...)", "The greatest argument.", std(stdlib.MaxFunc)},
		{"min(number, others...)", "The least argument.", std(stdlib.MinFunc)},
		{"parseint(text, base)", "The whole number that text spells in a base from 2 to 62.", std(stdlib.ParseIntFunc).guardedBy(checkDigits)},
		{"pow(number, power)", "The number raised to a power.", std(stdlib.PowFunc)},
		{"range(start_or_limit, limit?, step?)", "The numbers from start (0) by step (1 or -1) up to, but not including, limit.", strict(cty.List(cty.Number), numberRange, cty.Number)},
		{"signum(number)", "-1, 0 or 1, by the sign of the number.", std(stdlib.SignumFunc)},
		{"sum(list)", "The total of a list or set of numbers that is not empty.", strict(cty.Number, sum, cty.List(cty.Number))},
	}
}

// checkDigits is needed because reading a number takes quadratic time.
func checkDigits(args []cty.Value) error {
	if args[0].Type() == cty.String && len(args[0].AsString()) > maxBinaryExponent {
		return errOutOfRange
	}
	return nil
}

func sum(args []cty.Value) (cty.Value, error) {
	numbers := args[0].AsValueSlice()
	if len(numbers) == 0 || checkNotNull(numbers...) != nil {
		return cty.NilVal, argError{0, safef("must hold at least one number, and no null")}
	}
	total := cty.Zero
	for _, n := range numbers {
		if err := CheckMagnitude(n); err != nil {
			return cty.NilVal, err
		}
		total = total.Add(n)
	}
	return total, nil
}

// countingNumbers are shared by all ranges from 0. A number takes several times the memory
// of its place in a list, and a loop may ask for a range in each iteration.
var countingNumbers = sync.OnceValue(func() []cty.Value {
	numbers := []cty.Value{cty.Zero}
	for n := range int64(1 << 12) {
		numbers = append(numbers, cty.NumberIntVal(n+1))
	}
	return numbers
})

func numberRange(args []cty.Value) (cty.Value, error) {
	start, limit := cty.Zero, args[0]
	if len(args) > 1 {
		start, limit = args[0], args[1]
	}
	end := limit.AsBigFloat()
	direction := end.Cmp(start.AsBigFloat())
	step := cty.NumberIntVal(int64(direction))
	if len(args) > 2 {
		step = args[2]
		if sign := step.AsBigFloat().Sign(); sign == 0 || sign == -direction {
			return cty.NilVal, argError{2, safef("must not be zero, and must lead from start towards limit")}
		}
	}
	if direction == 0 {
		return cty.ListValEmpty(cty.Number), nil
	}
	count, _ := limit.Subtract(start).Divide(step).AsBigFloat().Float64()
	if count > maxElements {
		return cty.NilVal, errTooMany
	}
	numbers := make([]cty.Value, 0, int(count)+1)
	if len(args) == 1 && direction > 0 {
		shared := min(int(count), len(countingNumbers())-1)
		numbers, start = append(numbers, countingNumbers()[:shared]...), countingNumbers()[shared]
	}
	for n := start; end.Cmp(n.AsBigFloat()) == direction; n = n.Add(step) {
		if len(numbers) == maxElements { // the step is lost in rounding
			return cty.NilVal, errTooMany
		}
		numbers = append(numbers, n)
	}
	return cty.ListVal(numbers), nil
}

func (m *module) splayEntry() entry {
	return entry{
		"splay(n, seeds...)", "A whole number from 0 up to, but not including, n. It is always the same for one host name and seeds.",
		strict(cty.Number, m.splay, cty.Number, cty.String),
	}
}

// splay must never change its results: schedules depend on them.
func (m *module) splay(args []cty.Value) (cty.Value, error) {
	n, err := wholeNumber(args, 0)
	if err != nil || n < 1 {
		return cty.NilVal, argError{0, safef("must be a whole number of at least 1")}
	}
	message := []byte(m.HostName())
	if len(message) == 0 {
		return unknown(cty.Number), nil
	}
	for _, seed := range args[1:] {
		message = fmt.Appendf(message, "\x00%s", seed.AsString())
	}
	digest := sha256.Sum256(message)
	number := new(big.Int).SetBytes(digest[:])
	return cty.NumberIntVal(number.Mod(number, big.NewInt(int64(n))).Int64()), nil
}
