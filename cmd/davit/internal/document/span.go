package document

import "strings"

// span is the bytes from start up to end.
type span struct{ start, end int }

func (s span) replace(text, with string) string { return text[:s.start] + with + text[s.end:] }

func insert(text string, at int, with string) string { return span{at, at}.replace(text, with) }

func newline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd returns the start of the next line, or the end of the text.
func lineEnd(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

func lineNumber(text string, at int) int { return strings.Count(text[:at], "\n") + 1 }

// indentation returns the blanks that begin the line, and whether they reach up to at.
func indentation(text string, at int) (blanks string, first bool) {
	line := text[lineStart(text, at):at]
	rest := strings.TrimLeft(line, " \t")
	return line[:len(line)-len(rest)], rest == ""
}

// skip returns the first offset from at on whose byte is not in set.
func skip(text string, at int, set string) int {
	return len(text) - len(strings.TrimLeft(text[at:], set))
}

// appendItem adds to a list or table in brackets whose last item is given, in that item's style.
func appendItem(text string, last span, item string) string {
	blanks, ownLine := indentation(text, last.start)
	if !ownLine {
		return insert(text, last.end, ", "+item)
	}
	// A comment stays with the item that it follows.
	end := lineEnd(text, last.end)
	rest, _, _ := strings.Cut(text[last.end:end], "#")
	switch strings.TrimSpace(rest) {
	case ",":
		return insert(text, end, blanks+item+","+newline(text))
	case "":
		return insert(insert(text, end, blanks+item+newline(text)), last.end, ",")
	}
	return insert(text, last.end, ","+newline(text)+blanks+item)
}

// removeItem takes the item at index i out of a list or table in brackets, with one comma.
func removeItem(text string, items []span, i int) string {
	gone := items[i]
	after := skip(text, gone.end, " \t\r\n")
	hasComma := strings.HasPrefix(text[after:], ",")
	if hasComma {
		gone.end = after + 1
	}
	_, ownLine := indentation(text, gone.start)
	switch end := lineEnd(text, gone.end); {
	case ownLine && strings.TrimSpace(text[gone.end:end]) == "":
		gone = span{lineStart(text, gone.start), end}
	case hasComma:
		gone.end = skip(text, gone.end, " ")
	case !ownLine:
		gone.start = len(strings.TrimRight(text[:gone.start], " "))
	}
	text = gone.replace(text, "")
	if !hasComma && i > 0 {
		if comma := skip(text, items[i-1].end, " \t\r\n"); strings.HasPrefix(text[comma:], ",") {
			text = span{comma, comma + 1}.replace(text, "")
		}
	}
	return text
}

// editList proposes the ways to reach a list that is one item longer or shorter, which keep its layout.
func editList(text string, items []span, value any, encode func(any) string) []string {
	var proposals []string
	switch list, ok := value.([]any); {
	case ok && len(items) > 0 && len(list) == len(items)+1:
		proposals = append(proposals, appendItem(text, items[len(items)-1], encode(list[len(items)])))
	case ok && len(list) == len(items)-1:
		for i := len(items) - 1; i >= 0; i-- {
			proposals = append(proposals, removeItem(text, items, i))
		}
	}
	return proposals
}
