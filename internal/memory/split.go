package memory

import (
	"strings"

	"example.com/weft/internal/text"
)

// pieceSize is the most bytes in an entry: a paragraph, so that a passage is
// the part that matched and not the head of something long.
const pieceSize = 600

// pieces cuts s into stretches of about equal size that join to give s again.
// It cuts between lines, else between sentences, else between words.
func pieces(s string) []string {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	var list []string
	for len(s) > pieceSize {
		head := text.Head(s, min(pieceSize, len(s)*2/3))
		cut := len(head)
		for _, marks := range [][]string{{"\n"}, {". ", "? ", "! ", "。", "？", "！", "। "}, {" ", "，", "、"}} {
			found := 0
			for _, mark := range marks {
				if at := strings.LastIndex(head, mark); at >= len(head)/2 {
					found = max(found, at+len(mark))
				}
			}
			if found > 0 {
				cut = found
				break
			}
		}
		if cut == 0 { // not UTF-8
			cut = pieceSize
		}
		list, s = append(list, s[:cut]), s[cut:]
	}
	return append(list, s)
}
