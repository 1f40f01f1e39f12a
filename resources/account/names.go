package account

import (
	"math"
	"strings"
)

const invalidName = "%q is not an account's name: that has at most 32 letters, digits and ._-, is no number, and does not start with - or ."

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return len(name) <= 32 && !isNumber(name) && strings.IndexAny(name, "-.$") != 0 &&
		strings.Trim(strings.TrimSuffix(name, "$"), allowed) == ""
}

// isNumber is also true of the empty text.
func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

func isID(id *int) bool { return id == nil || *id >= 0 && int64(*id) < math.MaxUint32 }
