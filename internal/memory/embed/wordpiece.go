package embed

import (
	"bytes"
	"iter"
	"unicode"
	"unicode/utf8"

	unicodenorm "golang.org/x/text/unicode/norm"
)

// The tokens that frame a text, as numbered in every BERT vocabulary.
const unknown, opening, closing = 100, 101, 102

const (
	// slots is the size of a vocabulary's hash table: twice its words or more.
	slots = 1 << 16
	// longestWord is the most characters that are split into pieces.
	longestWord = 100
)

// A vocabulary is vocab.txt with a hash table, both used in place.
type vocabulary struct {
	// slots holds ids plus one, by hash with linear probing.
	slots  []uint32
	starts []uint32
	lines  []byte
}

func (v vocabulary) fill(file []byte) {
	copy(v.lines, file)
	id := 0
	for line := range bytes.Lines(v.lines) {
		v.starts[id+1] = v.starts[id] + uint32(len(line))
		id++
		*v.slot(line[:len(line)-1]) = uint32(id)
	}
}

// slot returns the slot that holds piece, or the empty one that would.
func (v vocabulary) slot(piece []byte) *uint32 {
	hash := uint32(2166136261) // FNV-1a
	for _, c := range piece {
		hash = (hash ^ uint32(c)) * 16777619
	}
	for ; ; hash++ {
		slot := &v.slots[hash%slots]
		if *slot == 0 || bytes.Equal(v.lines[v.starts[*slot-1]:v.starts[*slot]-1], piece) {
			return slot
		}
	}
}

// pieces appends the ids of word, taking the longest known piece each time.
func (v vocabulary) pieces(ids []int, word []byte) []int {
	if utf8.RuneCount(word) > longestWord {
		return append(ids, unknown)
	}
	before, piece := len(ids), make([]byte, 0, 64)
	for len(word) > 0 {
		mark := len(piece)
		piece = append(piece, word...)
		for len(piece) > mark && *v.slot(piece) == 0 {
			_, size := utf8.DecodeLastRune(piece)
			piece = piece[:len(piece)-size]
		}
		if len(piece) == mark {
			return append(ids[:before], unknown)
		}
		ids, word = append(ids, int(*v.slot(piece))-1), word[len(piece)-mark:]
		piece = append(piece[:0], "##"...)
	}
	return ids
}

// encode appends the tokens of text until there are limit in all. Unlike the
// reference, it reads "[SEP]" in a text as plain characters.
func (v vocabulary) encode(ids []int, text string, limit int) []int {
	for word := range words(text) {
		if ids = v.pieces(ids, word); len(ids) >= limit {
			return ids[:limit]
		}
	}
	return ids
}

func (v vocabulary) single(text string, limit int) []int {
	return append(v.encode([]int{opening}, text, limit-1), closing)
}

// pair frames two texts, shortening the longer one to fit, and says where the second starts.
func (v vocabulary) pair(first, second string, limit int) (ids []int, secondAt int) {
	room := limit - 3
	a, b := v.encode(nil, first, room), v.encode(nil, second, room)
	a = a[:min(len(a), max(room/2, room-len(b)))]
	b = b[:min(len(b), room-len(a))]
	ids = append(append([]int{opening}, a...), closing)
	return append(append(ids, b...), closing), len(ids)
}

// words yields text as uncased BERT splits it: in lower case, without accents,
// and with each punctuation mark and Chinese character alone. A word is valid until the next.
func words(text string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var word []byte
		flush := func() bool {
			whole := word
			word = word[:0]
			return len(whole) == 0 || yield(whole)
		}
		for _, written := range text {
			letters := string(written)
			if written >= utf8.RuneSelf {
				letters = unicodenorm.NFD.String(letters)
			}
			for _, r := range letters {
				switch {
				case r > unicode.MaxASCII && (r == utf8.RuneError || unicode.In(r, unicode.Cf, unicode.Co, unicode.Mn)):
				case unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r':
				case unicode.IsSpace(r):
					if !flush() {
						return
					}
				case standsAlone(r):
					if !flush() {
						return
					}
					if word = utf8.AppendRune(word, r); !flush() {
						return
					}
				case len(word) <= longestWord*utf8.UTFMax:
					word = utf8.AppendRune(word, unicode.ToLower(r))
				}
			}
		}
		flush()
	}
}

func standsAlone(r rune) bool {
	return unicode.IsPunct(r) || r <= unicode.MaxASCII && unicode.IsSymbol(r) || unicode.Is(chinese, r)
}

// chinese is the reference tokenizer's list, which is not quite Unicode's.
var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4dbf, Stride: 1}, {Lo: 0x4e00, Hi: 0x9fff, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2a6df, Stride: 1}, {Lo: 0x2a700, Hi: 0x2b81f, Stride: 1}, {Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1}, {Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1}},
}

// Coverage returns the share of the words of text that the model knows: those
// in Latin letters that it need not break into scraps. English scores near 1,
// other languages in Latin letters about a half, other scripts 0. It is 0 for
// a text without letters, and when the model is not Ready.
func (m *model) Coverage(text string) (share float64) {
	_ = m.use(func(b *bert) { // Embed and Score report the failure
		var known, all int
		var ids []int
		for word := range words(text) {
			if first, _ := utf8.DecodeRune(word); !unicode.IsLetter(first) {
				continue
			} else if first <= unicode.MaxASCII {
				if ids = b.vocab.pieces(ids[:0], word); ids[0] != unknown && (len(ids) == 1 || len(word) >= 4*len(ids)) {
					known++
				}
			}
			if all++; all == b.tokens {
				break
			}
		}
		share = float64(known) / float64(max(all, 1))
	})
	return share
}
