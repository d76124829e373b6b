package index

import (
	"sort"

	"example.com/weft/internal/memory/terms"
)

// Turns are those of one conversation from a given turn on. The zero value is none.
type Turns struct {
	Conversation string
	From         int64
}

// Has reports whether e belongs to the turns.
func (t Turns) Has(e *Entry) bool {
	return e.Kind.IsMessage() && e.Source == t.Conversation && e.Turn >= t.From
}

// conversationTerm is held by every entry of a conversation.
func conversationTerm(source string) terms.Term { return terms.Hash("conversation " + source) }

// hidden returns a cursor on the first entry of the turns, or nil. Leaving them
// out while scoring keeps a long conversation from filling every place.
func (v *View) hidden(turns Turns) (*cursor, error) {
	if turns.Conversation == "" {
		return nil, nil
	}
	term := conversationTerm(turns.Conversation)
	if _, err := v.Frequencies([]terms.Term{term}); err != nil {
		return nil, err
	}
	blocks, err := v.blocks(term)
	if err != nil {
		return nil, err
	}
	var ids []int64
	if turns.From > 1 {
		for c := newCursor(blocks...); c.next(); {
			ids = append(ids, c.id)
		}
	}
	before := sort.Search(len(ids), func(i int) bool {
		found, failure := v.entries(ids[i : i+1])
		if failure != nil {
			err = failure
			return true
		}
		return turns.Has(found[0])
	})
	c := newCursor(blocks...)
	for range before + 1 {
		if !c.next() {
			return nil, err
		}
	}
	return c, err
}
