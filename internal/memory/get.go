package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
)

// A Text is a part of a note, a document or a conversation.
type Text struct {
	Path string `json:"path"`
	Text string `json:"text"`
	// Outside says that some of it is outside text.
	Outside bool `json:"outside"`
}

var lineSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:(\d+)(?:-(\d+))?$`) })

// Get returns the lines from first to last, counted from 1, of a note in the
// space, or that stretch of a document; 0 leaves that end open. The name may be a note's name, a link, or a
// source as search gives it. A message's source gives the messages around it.
func (m *Memory) Get(space, name string, first, last int) (Text, error) {
	if strings.HasPrefix(name, chatPrefix) {
		return m.getChat(space, name)
	}
	if lines := lineSuffix().FindStringSubmatch(name); lines != nil {
		if name = strings.TrimSuffix(name, lines[0]); first == 0 && last == 0 {
			const around = 10
			first, _ = strconv.Atoi(lines[1]) // too large a number is past the end
			last, _ = strconv.Atoi(lines[2])
			first, last = first-around, max(first, last)+around
		}
	}
	if isDocument(name) {
		return m.getDocument(space, name, first, last)
	}
	got, err := m.getNote(space, name, first, last)
	if err != nil && got.Path == "" && !isProfile(name) {
		if document, err := m.getDocument(space, name, first, last); !errors.Is(err, errNoDocument) {
			return document, err
		}
	}
	return got, err
}

// getNote gives a Path, even with an error, if the note exists.
func (m *Memory) getNote(space, name string, first, last int) (Text, error) {
	file, err := m.fileFor(space, name)
	if err != nil {
		return Text{}, err
	}
	content, err := m.readFile(space, file)
	if errors.Is(err, fs.ErrNotExist) {
		return Text{}, fmt.Errorf("there is no note %s; search to find what there is", file)
	}
	lines := noteLines(unixLines(content))
	if first > max(len(lines), 1) {
		return Text{Path: file}, fmt.Errorf("%s has only %d lines", file, len(lines))
	}
	var shown strings.Builder
	outside := false
	for i, l := range lines {
		if i+1 >= first && (last <= 0 || i < last) {
			shown.WriteString(l.text)
			outside = outside || l.outside
		}
	}
	return Text{file, shown.String(), outside}, err
}

func (m *Memory) getChat(space, source string) (Text, error) {
	messages, at, err := m.messageAt(space, source)
	if err != nil {
		return Text{}, err
	}
	const around = 3
	got := Text{Path: source}
	var passages []event.Passage
	for _, message := range messages[max(at-around, 0):min(at+around+1, len(messages))] {
		p := passageOf(message)
		if message.Quoted != "" {
			p.Text, p.Outside = p.Text+"\n"+message.Quoted, true
		}
		passages, got.Outside = append(passages, p), got.Outside || p.Outside
	}
	got.Text = Render(passages, m.opts.Location)
	return got, nil
}

func passageOf(m store.Message) event.Passage {
	p := event.Passage{Text: m.Text, Source: m.Conversation, ID: m.ID, Time: m.Time, Speaker: m.Speaker, Outside: m.Outside}
	if p.Speaker == "" {
		p.Speaker = string(m.Role)
	}
	return p
}

// messageAt returns the messages of the conversation that a source names, and
// which of them it means: the first, if it names none.
func (m *Memory) messageAt(space, source string) (messages []store.Message, at int, err error) {
	conversation, id := strings.TrimPrefix(source, chatPrefix), ""
	if i := strings.LastIndexByte(conversation, '#'); i >= 0 {
		conversation, id = conversation[:i], conversation[i+1:]
	}
	stored, err := m.opts.Log.Conversation(conversation)
	if err == nil && stored.Space == space {
		messages, err = m.opts.Log.Messages(conversation, 0, -1)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, 0, err
	}
	if at = slices.IndexFunc(messages, func(m store.Message) bool { return id == "" || m.ID == id || shortID(m.ID) == id }); at < 0 {
		return nil, 0, fmt.Errorf("%s: %w in this memory", source, store.ErrNotFound)
	}
	return messages, at, nil
}
