// Package lists has the operations on slices that package slices lacks. None changes its argument.
package lists

import "slices"

// Filter returns the items that keep accepts. The result is nil only if items is, which matters in JSON.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Map returns what convert makes of each item.
func Map[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Find returns the first item that matches, or else the zero value and false.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		return items[at], true
	}
	return item, false
}

// Union returns the items of all lists in order, each only where it first appears.
func Union[T comparable](all ...[]T) (distinct []T) {
	seen := map[T]bool{}
	for _, item := range slices.Concat(all...) {
		if !seen[item] {
			seen[item] = true
			distinct = append(distinct, item)
		}
	}
	return distinct
}

// Strings converts a list of a named string type.
func Strings[T ~string](items []T) []string {
	return Map(items, func(item T) string { return string(item) })
}

// CommonPrefix returns how many items two lists have in common before the first difference.
func CommonPrefix[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Without returns the items that are not among the others.
func Without[T comparable](items, others []T) []T {
	isOther := Set(others)
	return Filter(items, func(item T) bool { return !isOther[item] })
}

// Set returns a map in which each of the items is true.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
