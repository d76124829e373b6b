package markup

import (
	"strings"
	"unicode"
)

// A Dialect is one service's markup, and its limit on a message.
type Dialect struct {
	limit  int
	render func([]span) string
}

// invisible parts two marks that would otherwise be read as one.
const invisible = "\u200b"

func entities() *strings.Replacer { return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") }

func same(s string) string { return s }

// Telegram is the Bot API's HTML.
func Telegram() Dialect {
	escape := entities().Replace
	return Dialect{4096, func(spans []span) string {
		var out strings.Builder
		quoting := false
		for _, s := range append(spans, span{}) {
			if s.quote != quoting {
				out.WriteString(map[bool]string{true: "<blockquote>", false: "</blockquote>"}[s.quote])
				quoting = s.quote
			}
			content := escape(s.text)
			tag := func(on bool, name, attributes string) {
				if on {
					content = "<" + name + attributes + ">" + content + "</" + name + ">"
				}
			}
			tag(s.language != "", "code", ` class="language-`+s.language+`"`)
			tag(s.pre, "pre", "")
			tag(s.code, "code", "")
			tag(s.bold && !s.code, "b", "") // code can be part of no other style
			tag(s.italic && !s.code, "i", "")
			tag(s.strike && !s.code, "s", "")
			tag(s.link != "", "a", ` href="`+escape(s.link)+`"`)
			out.WriteString(content)
		}
		return out.String()
	}}
}

// Slack is mrkdwn, sized for a section block. Escaping < leaves no way to mention anyone.
func Slack() Dialect {
	escape := entities().Replace
	return Dialect{3000, marks{
		bold: "*", italic: "_", strike: "~", words: escape, code: escape,
		link: func(label, address string) string { return "<" + escape(address) + "|" + label + ">" },
	}.render}
}

// Discord is its Markdown.
func Discord() Dialect {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "|", `\|`, "[", `\[`, "]", `\]`, "<", `\<`, ">", `\>`, "#", `\#`).Replace
	parentheses := strings.NewReplacer("(", "%28", ")", "%29").Replace
	return Dialect{2000, marks{
		bold: "**", italic: "*", strike: "~~", languages: true, code: same,
		words: func(s string) string {
			words := strings.Split(s, " ")
			for i, word := range words { // a backslash would become part of an address
				if isAddress := strings.HasPrefix(word, "https://") || strings.HasPrefix(word, "http://"); !isAddress || strings.ContainsAny(word, "`<\\") {
					words[i] = escape(word)
				}
			}
			return strings.Join(words, " ")
		},
		link: func(label, address string) string { return "[" + label + "](<" + parentheses(address) + ">)" },
	}.render}
}

// WhatsApp is its few marks, which have no escapes.
func WhatsApp() Dialect {
	return Dialect{4096, marks{
		bold: "*", italic: "_", strike: "~", words: same, code: same,
		link: func(label, address string) string { return label + " (" + address + ")" },
	}.render}
}

// marks describes a markup in which styles are marks around words, within one line.
type marks struct {
	bold, italic, strike string
	languages            bool
	words, code          func(string) string
	link                 func(label, address string) string
}

func (m marks) render(spans []span) string {
	var out strings.Builder
	for _, s := range spans {
		if s.pre {
			if !m.languages {
				s.language = ""
			}
			out.WriteString("```" + s.language + "\n" + m.code(unfence(s.text)) + "\n```")
			continue
		}
		for line := range strings.Lines(s.text) {
			written := out.String()
			if s.quote && (written == "" || strings.HasSuffix(written, "\n")) {
				out.WriteString("> ")
			}
			core := strings.TrimSpace(line)
			before := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
			marked := m.mark(core, s.style)
			if out.WriteString(before); before == "" && isMark(written[max(len(written)-1, 0):]) && isMark(marked[:min(len(marked), 1)]) {
				out.WriteString(invisible)
			}
			out.WriteString(marked + line[len(before)+len(core):])
		}
	}
	return out.String()
}

func isMark(s string) bool { return strings.ContainsAny(s, "*_~`") }

// unfence keeps backticks from opening or closing a code block.
func unfence(s string) string {
	if !strings.Contains(s, "```") {
		return s
	}
	return strings.ReplaceAll(s, "`", "`"+invisible)
}

func (m marks) mark(s string, in style) string {
	switch {
	case s == "":
		return ""
	case in.code && !strings.Contains(s, "`"):
		return "`" + m.code(s) + "`"
	}
	if s = m.words(unfence(s)); in.link != "" {
		s = m.link(s, in.link)
	}
	for i, on := range []bool{in.strike, in.italic, in.bold} {
		if mark := []string{m.strike, m.italic, m.bold}[i]; on {
			s = mark + s + mark
		}
	}
	return s
}
