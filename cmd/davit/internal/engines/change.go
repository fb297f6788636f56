package engines

import (
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
)

// change is one setting that Davit makes, with what it takes to reverse it in a file that has been
// edited since. It is stored in the journal, so later versions must read it.
type change struct {
	Key document.Key `json:"key"`
	New any          `json:"new"`
	// Item is the one entry of the list New that is Davit's.
	Item string `json:"item,omitempty"`
	// Owner is a table that is Davit's as a whole, whatever is added to it, for as long as Key has the value New.
	Owner document.Key `json:"owner,omitempty"`
	// Supports marks a setting that the others in its table need, such as a file's version.
	// It stays for as long as any of them does.
	Supports bool `json:"supports,omitempty"`

	// Old is the value before, and Existing the number of tables on the way to Key that were there.
	Old      any `json:"old,omitempty"`
	Existing int `json:"existing"`
}

func appendTo(key document.Key, list any, item string) change {
	items, _ := list.([]any)
	return change{Key: key, New: append(slices.Clone(items), item), Item: item}
}

// apply makes the change and fills in what was there. It reports false if there was nothing to do.
func (c *change) apply(doc *document.Document) (bool, error) {
	c.Old = doc.Get(c.Key)
	if document.Equal(c.Old, c.New) {
		return false, nil
	}
	if err := checkType(c.Key, c.Old, c.New); err != nil {
		return false, err
	}
	for c.Existing < len(c.Key)-1 && doc.Get(c.Key[:c.Existing+1]) != nil {
		c.Existing++
	}
	return true, doc.Set(c.Key, c.New)
}

// revert takes the change out, unless the user has given its key another value.
func (c change) revert(doc *document.Document) error {
	now := doc.Get(c.Key)
	list, _ := now.([]any)
	var err error
	switch {
	case c.Owner != nil && c.Old == nil && (c.New == nil || document.Equal(now, c.New)):
		err = doc.Remove(c.Owner)
	case c.Supports && len(asTable(doc.Get(c.Key.Parent()))) > 1:
	case document.Equal(now, c.New) && c.Old == nil:
		err = doc.Remove(c.Key)
	case document.Equal(now, c.New):
		err = doc.Set(c.Key, c.Old)
	case c.Item != "" && slices.Contains(asStrings(now), c.Item):
		err = doc.Set(c.Key, lists.Filter(list, func(item any) bool { return item != c.Item }))
	}
	for n := len(c.Key) - 1; n > c.Existing && err == nil; n-- {
		if table := asTable(doc.Get(c.Key[:n])); table != nil && len(table) == 0 {
			err = doc.Remove(c.Key[:n])
		}
	}
	return err
}
