package index

import "encoding/binary"

// A posting says that an entry holds a term. It repeats the entry's kind and
// length, so that scoring reads nothing else.
type posting struct {
	id     int64
	count  int
	length int
	kind   Kind
}

// A block is a run of postings in order of id, as varints: the distance from
// the previous id, count and kind together, and length.
type block struct {
	data []byte
	last int64
}

// blockSize is where a term's open block is sealed. It bounds what an
// addition or a removal rewrites.
const blockSize = 3000

func (b *block) add(p posting) {
	b.data = binary.AppendUvarint(b.data, uint64(p.id-b.last))
	b.data = binary.AppendUvarint(b.data, uint64(p.count)*Kinds+uint64(p.kind))
	b.data = binary.AppendUvarint(b.data, uint64(p.length))
	b.last = p.id
}

// A cursor walks through the postings of consecutive blocks.
type cursor struct {
	posting
	reader
	rest [][]byte
}

func newCursor(blocks ...[]byte) *cursor { return &cursor{rest: blocks} }

// next moves to the next posting, and reports whether there is one.
func (c *cursor) next() bool {
	if d := c.data; len(d) >= 3 && d[0]-1 < 0x7f && d[1]|d[2] < 0x80 {
		c.posting = posting{c.id + int64(d[0]), int(d[1] / Kinds), int(d[2]), Kind(d[1] % Kinds)}
		c.data = d[3:]
		return true
	}
	for len(c.data) == 0 {
		if len(c.rest) == 0 || c.err != nil {
			return false
		}
		c.data, c.rest, c.id = c.rest[0], c.rest[1:], 0
	}
	id, both, length := c.id+int64(c.number()), c.number(), c.number()
	if id <= c.id {
		c.data, c.err = nil, errDamaged
	}
	c.posting = posting{id, int(both / Kinds), int(length), Kind(both % Kinds)}
	return c.err == nil
}

// without returns data less the postings whose ids are in gone, and how many it dropped.
func without(data []byte, gone map[int64]bool) (kept block, dropped int, err error) {
	kept.data = make([]byte, 0, len(data))
	c := newCursor(data)
	for c.next() {
		if gone[c.id] {
			dropped++
		} else {
			kept.add(c.posting)
		}
	}
	return kept, dropped, c.err
}
