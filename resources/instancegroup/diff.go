package instancegroup

import (
	"encoding/json"
	"strconv"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd/groups"
)

func differences(before, after groups.Group) (diff []resource.Diff) {
	was := fieldsOf(before)
	for i, now := range fieldsOf(after) {
		if now != was[i] {
			diff = append(diff, resource.Diff{Field: now.name, Before: was[i].text, After: now.text})
		}
	}
	return diff
}

type field struct{ name, text string }

func fieldsOf(g groups.Group) []field {
	state, spec := "absent", groups.Spec{}
	if g.Spec != nil {
		state, spec = "present", *g.Spec
	}
	return []field{
		{"state", state},
		{"hosts", collection(spec.Hosts)},
		{"minimum", number(spec.Minimum)},
		{"percentage", number(spec.Percentage)},
		{"labels", collection(spec.Labels)},
		{"rebalance", flag(spec.Rebalance)},
		{"controller", spec.Controller},
		{"members", collection(g.Members)},
		{"capacity", number(g.Capacity)},
	}
}

func collection[T []string | map[string]string](elements T) string {
	if len(elements) == 0 {
		return ""
	}
	text, _ := json.Marshal(elements) // strings always encode
	return string(text)
}

func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
