package asg

import (
	"slices"
	"time"
)

// converted is nil for nil.
func converted[T, U any](p *T, convert func(T) U) *U {
	if p == nil {
		return nil
	}
	return new(convert(*p))
}

func number(n *int) *int32 { return converted(n, func(n int) int32 { return int32(n) }) }

func asInt(n *int32) *int { return converted(n, func(n int32) int { return int(n) }) }

func seconds(d *time.Duration) *int32 {
	return converted(d, func(d time.Duration) int32 { return int32(d / time.Second) })
}

func asDuration(seconds *int32) *time.Duration { return converted(seconds, fromSeconds) }

func fromSeconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// or returns what p points to, or else the fallback.
func or[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !keep(element) })
}

func each[T, U any](list []T, convert func(T) U) []U {
	results := make([]U, len(list))
	for i, element := range list {
		results[i] = convert(element)
	}
	return results
}

// set returns the strings sorted and without repeats, and never nil.
func set(list []string) []string {
	sorted := append([]string{}, list...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

func without(list, unwanted []string) []string {
	return where(set(list), func(element string) bool { return !slices.Contains(unwanted, element) })
}

func setOrNil(list []string) []string {
	if len(list) == 0 {
		return nil
	}
	return set(list)
}
