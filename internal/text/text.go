// Package text makes words from drivers, images and users safe to show, and orders and suggests names.
package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/xrash/smetrics"

	"github.com/davit-project/davit/internal/lists"
)

// Line spells out control characters, so that s is one line that cannot steer a terminal.
func Line(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Lines is Line for a message that has line breaks of its own.
func Lines(s string) string {
	return strings.Join(lists.Map(strings.Split(s, "\n"), Line), "\n")
}

// CompareNatural orders runs of digits by their value: card2 comes before card10.
func CompareNatural(a, b string) int { return cmp.Or(compareByValue(a, b), strings.Compare(a, b)) }

// compareByValue takes 07 and 7 as equal.
func compareByValue(a, b string) int {
	for a != "" && b != "" {
		x := firstPart(a)
		y := firstPart(b)
		a = a[len(x):]
		b = b[len(y):]
		order := cmp.Compare(x[0], y[0])
		if isDigit(x[0]) && isDigit(y[0]) {
			x = strings.TrimLeft(x, "0")
			y = strings.TrimLeft(y, "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

// firstPart is the run of digits that s starts with, or else its first byte.
func firstPart(s string) string { return s[:max(len(s)-len(strings.TrimLeft(s, "0123456789")), 1)] }

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// CompareVersions orders dotted versions. It counts a missing number as 0, and compares words in any letter case.
func CompareVersions(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		m, errX := strconv.Atoi(cmp.Or(x, "0"))
		n, errY := strconv.Atoi(cmp.Or(y, "0"))
		order := cmp.Compare(m, n)
		if errX != nil || errY != nil {
			order = strings.Compare(strings.ToLower(x), strings.ToLower(y))
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// DidYouMean returns ` (did you mean "x"?)` for the known word closest to a mistyped one, or "".
func DidYouMean(word string, known []string) string {
	const longestWord = 200
	if len(word) > longestWord || len(known) == 0 {
		return ""
	}
	edits := func(to string) int {
		return smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(to), 1, 1, 1)
	}
	best := slices.MinFunc(known, func(a, b string) int { return edits(a) - edits(b) })
	if edits(best) > len(word)/3+1 {
		return ""
	}
	return " (did you mean " + strconv.Quote(best) + "?)"
}

// Unknown is the message for a mistyped word, such as a kind or a key.
func Unknown(noun, word string, known []string) string {
	return fmt.Sprintf("unknown %s %q%s; the %[1]ss are %[4]s",
		noun, word, DidYouMean(word, known), strings.Join(known, ", "))
}

// Choice returns the one of the choices that was typed, in any letter case.
func Choice[T ~string](typed string, choices ...T) (T, error) {
	choice := T(strings.ToLower(strings.TrimSpace(typed)))
	if !slices.Contains(choices, choice) {
		return "", fmt.Errorf("it takes %s, not %q", strings.Join(lists.Strings(choices), ", "), typed)
	}
	return choice, nil
}
