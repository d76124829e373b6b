package chattest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Read returns what a reader sees of a message on a service, or why it is refused or would show wrongly.
func Read(service, raw string) (text string, err error) {
	counted, limit := raw, map[string]int{"telegram": 4096, "slack": 3000, "discord": 2000, "whatsapp": 65536}[service]
	switch text = raw; service {
	case "telegram":
		text, err = readHTML(raw)
		counted = text
	case "slack":
		text, err = readMrkdwn(raw)
	case "discord":
		text = outsideCode.ReplaceAllStringFunc(raw, func(s string) string { return strings.TrimPrefix(s, `\`) })
	}
	switch {
	case err != nil:
		return "", err
	case !utf8.ValidString(raw):
		return "", errors.New("text must be encoded in UTF-8")
	case strings.TrimSpace(text) == "":
		return "", errors.New("message text is empty")
	case len(utf16.Encode([]rune(counted))) > limit:
		return "", errors.New("message is too long")
	case service != "telegram" && strings.Count(raw, "```")%2 == 1:
		return "", errors.New("a code block is left open")
	}
	return text, nil
}

var (
	outsideCode = regexp.MustCompile("(?s)\\\\[[:punct:]]|```.*?```|`[^`]*`")
	slackLink   = regexp.MustCompile(`<https?://[^<>|\s]+\|([^<>]+)>`)
	slackQuote  = regexp.MustCompile(`(?m)^> `)
	badEntity   = regexp.MustCompile(`&(amp;|lt;|gt;)?`)
)

func readMrkdwn(raw string) (string, error) {
	text := slackQuote.ReplaceAllString(slackLink.ReplaceAllString(raw, "$1"), "")
	if strings.ContainsAny(text, "<>") || slices.Contains(badEntity.FindAllString(text, -1), "&") {
		return "", errors.New("a control character is not escaped")
	}
	return html.UnescapeString(text), nil
}

func readHTML(raw string) (string, error) {
	var text strings.Builder
	var open []string
	// XML is as strict as Telegram, but has no place for these two.
	raw = strings.NewReplacer("\uFFFE", "?", "\uFFFF", "?").Replace(raw)
	for tokens := xml.NewDecoder(strings.NewReader("<p>" + raw + "</p>")); ; {
		token, err := tokens.Token()
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.StartElement:
			name := token.Name.Local
			inCode := slices.Contains(open, "code") || slices.Contains(open, "pre") && name != "code"
			styled := slices.ContainsFunc(open, func(tag string) bool { return tag == "b" || tag == "i" || tag == "s" })
			known := slices.Contains(strings.Fields("b strong i em u ins s strike del a code pre blockquote tg-spoiler"), name)
			if len(open) > 0 && (!known || inCode || slices.Contains(open, name) || styled && (name == "code" || name == "pre")) {
				err = fmt.Errorf("unsupported tag %q in %q", name, open)
			}
			open = append(open, name)
		case nil:
		default:
			err = errors.New("unsupported markup")
		}
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", fmt.Errorf("can't parse entities: %w", err)
		}
	}
}
