package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

type jsonSyntax struct{}

const jsonSpace = " \t\r\n"

// jsonNode is a value and its place in the text.
type jsonNode struct {
	name     string
	whole    span // with the name, in an object
	value    span
	children []jsonNode
}

func (jsonSyntax) decode(text string) (Table, error) {
	if strings.Trim(text, jsonSpace) == "" {
		return Table{}, nil // as dockerd reads it
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage)) // which checks only the syntax
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := lineNumber(text, max(int(syntax.Offset)-1, 0))
		return nil, fmt.Errorf("line %d: %w (JSON allows no comments, and no comma after a last item)", line, err)
	}
	var values Table
	if err := jsonDecoder(text).Decode(&values); err != nil || values == nil {
		line := lineNumber(text, skip(text, 0, jsonSpace))
		return nil, fmt.Errorf("line %d: the settings must be one object in { }", line)
	}
	return values, scanJSON(text).checkNames(text)
}

func jsonDecoder(text string) *json.Decoder {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder
}

// scanJSON locates every value of a valid text.
func scanJSON(text string) jsonNode {
	decoder := jsonDecoder(text)
	next := func() int { return skip(text, int(decoder.InputOffset()), jsonSpace+",:") }
	var scan func(named bool) jsonNode
	scan = func(named bool) (node jsonNode) {
		node.whole.start = next()
		if named {
			name, _ := decoder.Token()
			node.name, _ = name.(string)
		}
		node.value.start = next()
		if token, _ := decoder.Token(); token == json.Delim('{') || token == json.Delim('[') {
			for decoder.More() {
				node.children = append(node.children, scan(token == json.Delim('{')))
			}
			_, _ = decoder.Token()
		}
		node.value.end = int(decoder.InputOffset())
		node.whole.end = node.value.end
		return node
	}
	return scan(false)
}

// checkNames refuses a repeated name, because readers disagree on which one counts.
func (n jsonNode) checkNames(text string) error {
	seen := map[string]bool{}
	for _, child := range n.children {
		if seen[child.name] && text[n.value.start] == '{' {
			line := lineNumber(text, child.whole.start)
			return fmt.Errorf("line %d: %q appears twice; merge the two", line, child.name)
		}
		seen[child.name] = true
		if err := child.checkNames(text); err != nil {
			return err
		}
	}
	return nil
}

func (n jsonNode) index(name string) int {
	return slices.IndexFunc(n.children, func(child jsonNode) bool { return child.name == name })
}

// descend follows key as far as it exists, and returns the names that are left.
func (n jsonNode) descend(key Key) (jsonNode, Key) {
	if len(key) > 0 {
		if i := n.index(key[0]); i >= 0 {
			return n.children[i].descend(key[1:])
		}
	}
	return n, key
}

func (n jsonNode) items() []span {
	return lists.Map(n.children, func(child jsonNode) span { return child.whole })
}

func (jsonSyntax) set(text string, key Key, value any) []string {
	nl := newline(text)
	if strings.Trim(text, jsonSpace) == "" {
		text = "{}" + nl
	}
	root := scanJSON(text)
	step := "  " // one level of indentation
	multiline := true
	if len(root.children) > 0 {
		step, multiline = indentation(text, root.children[0].whole.start)
	}
	encode := func(value any, blanks string) string {
		// Values come from parsed JSON or are plain Go values, so they encode.
		out, _ := json.Marshal(value)
		if multiline {
			out, _ = json.MarshalIndent(value, blanks, step)
		}
		return strings.ReplaceAll(string(out), "\n", nl)
	}
	node, missing := root.descend(key)
	blanks, _ := indentation(text, node.value.start)
	if len(missing) == 0 {
		return append(editList(text, node.items(), value, func(item any) string { return encode(item, blanks) }),
			node.value.replace(text, encode(value, blanks)))
	}
	nested := replaced(nil, missing, value)
	if len(node.children) == 0 {
		return []string{node.value.replace(text, encode(nested, blanks))}
	}
	last := node.children[len(node.children)-1].whole
	blanks, multiline = indentation(text, last.start)
	return []string{appendItem(text, last, quote(missing[0])+": "+encode(nested[missing[0]], blanks))}
}

func (jsonSyntax) remove(text string, key Key) string {
	parent, _ := scanJSON(text).descend(key.Parent())
	if len(parent.children) == 1 {
		return parent.value.replace(text, "{}")
	}
	return removeItem(text, parent.items(), parent.index(key[len(key)-1]))
}
