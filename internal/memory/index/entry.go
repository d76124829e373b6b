package index

import (
	"encoding/binary"
	"slices"
	"time"

	"example.com/weft/internal/memory/terms"
)

// Kind says who wrote an entry.
type Kind uint8

// The kinds of entries. A posting has two bits for them.
const (
	User Kind = iota
	Assistant
	Note
	Document
	Kinds = 4
)

// IsMessage reports whether the entry comes from a conversation.
func (k Kind) IsMessage() bool { return k <= Assistant }

// A Place is an entry's position: the entries of one source have consecutive
// places in the order they were added, and no other source has places near them.
type Place int64

const placeBits = 32

// An Entry is the unit of search: a short stretch of one message or file.
type Entry struct {
	// Source names the conversation or file. Entries are removed by source.
	Source  string
	Kind    Kind
	Outside bool
	Speaker string
	// Message is the message's own id, and Turn the turn it belongs to.
	Message string
	Turn    int64
	// Continues says that Text goes on, with no gap, from the entry before.
	Continues bool
	// Whole is the size in bytes of the message that Text is part of.
	Whole int
	// Line is where Text starts in a file, from 1.
	Line int
	Time time.Time
	Text string
	// Words are the terms that the entry is found by; their number is its length.
	Words []terms.Term
	// Tags find the entry too, and do not add to its length.
	Tags []terms.Term

	// Place is set by the index.
	Place Place
	id    int64
}

// eachTerm visits the entry's distinct terms with their frequencies.
func (e *Entry) eachTerm(visit func(t terms.Term, count int)) {
	all := slices.Concat(e.Words, e.Tags)
	if e.Kind.IsMessage() {
		all = append(all, conversationTerm(e.Source))
	}
	slices.Sort(all)
	for start, end := 0, 0; start < len(all); start = end {
		for end < len(all) && all[end] == all[start] {
			end++
		}
		visit(all[start], end-start)
	}
}

const (
	flagOutside = 1 << (iota + 2)
	flagContinues
	flagDated
)

// encode packs the entry into one column, which SQLite returns several times
// faster than a dozen.
func (e *Entry) encode() []byte {
	flags, millis := uint64(e.Kind), int64(0)
	if e.Outside {
		flags |= flagOutside
	}
	if e.Continues {
		flags |= flagContinues
	}
	if !e.Time.IsZero() {
		flags, millis = flags|flagDated, e.Time.UnixMilli()
	}
	data := make([]byte, 0, 64+len(e.Source)+len(e.Text)+terms.Size*(len(e.Words)+len(e.Tags)))
	for _, n := range []uint64{flags, uint64(millis), uint64(e.Turn), uint64(e.Line), uint64(e.Whole)} {
		data = binary.AppendUvarint(data, n)
	}
	for _, s := range []string{e.Source, e.Speaker, e.Message, e.Text} {
		data = append(binary.AppendUvarint(data, uint64(len(s))), s...)
	}
	for _, list := range [][]terms.Term{e.Words, e.Tags} {
		data = binary.AppendUvarint(data, uint64(terms.Size*len(list)))
		for _, t := range list {
			data = append(binary.LittleEndian.AppendUint32(data, uint32(t)), byte(t>>32))
		}
	}
	return data
}

func decodeEntry(id int64, place Place, data []byte) (*Entry, error) {
	r := reader{data: data}
	flags, millis := r.number(), int64(r.number())
	e := &Entry{
		id: id, Place: place, Kind: Kind(flags % Kinds), Outside: flags&flagOutside != 0, Continues: flags&flagContinues != 0,
		Turn: int64(r.number()), Line: int(r.number()), Whole: int(r.number()),
		Source: string(r.bytes()), Speaker: string(r.bytes()), Message: string(r.bytes()), Text: string(r.bytes()),
		Words: r.terms(), Tags: r.terms(),
	}
	if flags&flagDated != 0 {
		e.Time = time.UnixMilli(millis).UTC()
	}
	return e, r.err
}

// A reader takes values off the front of data. After the first error it
// gives zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) number() uint64 {
	if len(r.data) > 0 && r.data[0] < 0x80 {
		n := r.data[0]
		r.data = r.data[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.data, r.err = nil, errDamaged
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *reader) bytes() []byte {
	n := r.number()
	if n > uint64(len(r.data)) {
		r.data, r.err = nil, errDamaged
		return nil
	}
	value := r.data[:n]
	r.data = r.data[n:]
	return value
}

func (r *reader) terms() []terms.Term {
	data := r.bytes()
	list := make([]terms.Term, len(data)/terms.Size)
	for i := range list {
		at := data[i*terms.Size:]
		list[i] = terms.Term(binary.LittleEndian.Uint32(at)) | terms.Term(at[4])<<32
	}
	return list
}
