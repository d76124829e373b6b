package memory

import (
	"path"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/rank"
	"example.com/weft/internal/memory/terms"
	"example.com/weft/internal/text"
)

// Lines between these two, which Markdown viewers hide, are outside text.
const (
	outsideOpen  = "<!-- outside -->"
	outsideClose = "<!-- /outside -->"
)

// marked wraps content so that it is read as outside text, whatever it holds.
func marked(content string) string {
	return outsideOpen + "\n" + defused(content) + "\n" + outsideClose
}

// defused returns content unable to end the outside text that it stands in.
func defused(content string) string {
	return strings.ReplaceAll(content, outsideClose, "<!-- / outside -->")
}

// A line is one line of a note, with its ending.
type line struct {
	text            string
	outside, marker bool
}

func noteLines(content string) []line {
	var lines []line
	outside := false
	for s := range strings.Lines(content) {
		bare := strings.TrimSpace(s)
		outside = outside || strings.Contains(s, outsideOpen)
		lines = append(lines, line{s, outside, bare == outsideOpen || bare == outsideClose})
		outside = outside && bare != outsideClose
	}
	return lines
}

const (
	// wrapWidth is the longest line that is taken to go on in the next.
	wrapWidth = 100
	// opening is how many entries of a file a link to it leads to.
	opening = 4
)

func isHeading(line string) bool {
	return strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ")
}

// A stretch is consecutive lines that make one statement.
type stretch struct {
	line          int
	text, heading string
	outside       bool
}

// stretches divides a note into list items, lines and hard-wrapped paragraphs.
// A heading goes with the text that follows it.
func stretches(content string) []stretch {
	var list []stretch
	var heading string
	var open, afterHeading bool
	for i, l := range noteLines(content) {
		bare := strings.TrimSpace(l.text)
		isHeading := isHeading(bare)
		if isHeading {
			heading = text.Head(bare, wrapWidth)
		}
		switch {
		case l.marker || bare == "" && !afterHeading:
			open, afterHeading = false, false
			continue
		case open && !isHeading && (afterHeading || !startsItem(bare)) && l.outside == list[len(list)-1].outside && len(list[len(list)-1].text)+len(l.text) <= pieceSize:
			list[len(list)-1].text += l.text
		case bare == "":
			open, afterHeading = false, false
			continue
		case isHeading:
			list = append(list, stretch{i + 1, l.text, "", l.outside})
		default:
			list = append(list, stretch{i + 1, l.text, heading, l.outside})
		}
		open, afterHeading = len(bare) <= wrapWidth, isHeading || bare == ""
	}
	return list
}

func startsItem(line string) bool {
	if rest := strings.TrimLeft(line, "0123456789"); rest != line {
		return strings.HasPrefix(rest, ". ") || strings.HasPrefix(rest, ") ")
	}
	return strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* ") || strings.HasPrefix(line, "+ ") || strings.HasPrefix(line, "|")
}

// noteEntries returns the entries of the file at name. Each is also found by
// the note's name and by the heading above it.
func noteEntries(name, content string, zone *time.Location) []index.Entry {
	like := index.Entry{Source: name, Kind: index.Note}
	title := noteName(name)
	if day, err := time.ParseInLocation(time.DateOnly, title, zone); err == nil {
		like.Time, title = day.Add(12*time.Hour).UTC(), ""
	} else if name == profileFile {
		title = ""
	}
	titleWords, tags := terms.Of(title), rank.Tags("", like.Time)
	if strings.TrimSpace(content) == "" {
		return nil
	}
	var entries []index.Entry
	for _, s := range stretches(content) {
		like.Line, like.Outside = s.line, s.outside
		context := slices.Concat(titleWords, terms.Of(s.heading))
		for _, piece := range pieces(s.text) {
			like.Text, like.Words, like.Tags = strings.TrimRight(piece, " \t\r\n"), append(terms.Of(uncited(piece)), context...), slices.Clip(tags)
			for _, target := range linksIn(piece) {
				like.Tags = append(like.Tags, linkTag(target))
			}
			if len(entries) < opening {
				like.Tags = append(like.Tags, rank.TargetTag(linkTag(noteName(name))))
			}
			entries = append(entries, like)
			like.Line += strings.Count(piece, "\n")
		}
	}
	return entries
}

// noteName returns the name that links use for a path or a link's target.
func noteName(file string) string {
	name := path.Base(file)
	if isMarkdown(name) {
		return name[:len(name)-len(".md")]
	}
	return name
}

func isMarkdown(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

// linksIn returns the targets of [[Name]], [[Name|alias]] and [[Name#heading]] in s.
func linksIn(s string) []string {
	var targets []string
	for {
		before, after, closed := strings.Cut(s, "]]")
		if !closed {
			return targets
		}
		if start := strings.LastIndex(before, "[["); start >= 0 && !strings.Contains(before[start:], "\n") {
			target := before[start+2:]
			if end := strings.IndexAny(target, `|#\`); end >= 0 { // a table escapes the bar
				target = target[:end]
			}
			if target = strings.TrimSpace(target); target != "" {
				targets = append(targets, noteName(target))
			}
		}
		s = after
	}
}

func linkTag(name string) terms.Term { return terms.Hash("link " + nameKey(name)) }
