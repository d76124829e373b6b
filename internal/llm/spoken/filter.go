package spoken

import (
	"strings"

	"example.com/weft/internal/llm"
)

// A filter passes on the text that is surely part of the answer. From the
// first line that may be a call it holds everything back, for the end to decide.
type filter struct {
	emit  func(llm.Delta)
	shown strings.Builder
	// pending is the text that cannot be judged yet.
	pending                    string
	thinking, midLine, holding bool
	// thought says that reasoning came first, so that blank lines after it are dropped.
	thought bool
}

func (f *filter) take(d llm.Delta) {
	f.emit(llm.Delta{Thinking: d.Thinking})
	if !f.holding {
		for f.pending += d.Text; f.pending != "" && f.step(); {
		}
	}
}

// step passes on some of the pending text, and reports whether more may follow at once.
func (f *filter) step() bool {
	if f.thinking {
		thought, rest, closed := strings.Cut(f.pending, thinkClose)
		if at := strings.LastIndexByte(thought, '<'); !closed && at >= 0 && strings.HasPrefix(thinkClose, thought[at:]) {
			thought, rest = thought[:at], thought[at:]
		}
		f.emit(llm.Delta{Thinking: thought})
		f.pending, f.thinking, f.thought = rest, !closed, true
		return closed
	}
	if !f.midLine {
		start, first := strings.TrimLeft(f.pending, space), f.shown.Len() == 0
		if first && f.thought {
			f.pending = start
		} else if rest, ok := strings.CutPrefix(start, thinkOpen); ok && first {
			f.pending, f.thinking = rest, true
			return true
		}
		markers := append(tags[:len(tags):len(tags)], thinkClose)
		if first {
			markers = append(markers, thinkOpen, "{", "[{", "[\n", "```json", "```tool", "```\n{", "```\n[")
		}
		for _, marker := range markers {
			// Endless blank space is held too, so that it is not scanned again and again.
			if f.holding = strings.HasPrefix(start, marker) || len(f.pending)-len(start) > 1000; f.holding || strings.HasPrefix(marker, start) {
				return false
			}
		}
	}
	// The line break waits with the next line, which may be a call.
	skip := 0
	if !f.midLine {
		skip = len(f.pending) - len(strings.TrimLeft(f.pending, space))
	}
	end := len(f.pending)
	at := strings.IndexByte(f.pending[skip:], '\n')
	if f.midLine = at < 0; at >= 0 {
		end = skip + at
	}
	f.shown.WriteString(f.pending[:end])
	f.emit(llm.Delta{Text: f.pending[:end]})
	f.pending = f.pending[end:]
	return true
}
