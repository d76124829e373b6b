package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"unicode"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory/ingest"
	"example.com/weft/internal/text"
)

// input makes the turn's input from the message and its files. Problems tells the sender what was left out.
func (x *exchange) input(wanted context.Context) (input event.Input, problems string, err error) {
	input = event.Input{ID: inputPrefix + x.ID, Text: x.Text, Quoted: x.Quoted}
	if !x.to.Direct() {
		input.Speaker = text.Line(cmp.Or(x.Name, x.From), 60)
	}
	if len(x.Files) == 0 {
		return input, "", nil
	}
	if stored, err := x.Agent.Log.Conversation(x.to.String()); err == nil {
		if seq, err := x.Agent.Log.SeqOf(&stored, input.ID); seq != 0 || err != nil {
			input.Text = "(accepted before the restart)"
			return input, "", err
		}
	}
	ctx, cancel := context.WithCancel(x.taking)
	defer cancel()
	defer context.AfterFunc(wanted, cancel)()
	for i, file := range x.Files {
		file.Name = fileName(file.Name)
		data, err := x.fetch(ctx, file)
		if err == nil {
			err = x.attach(ctx, &input, i, file, data)
		}
		if wanted.Err() != nil {
			return event.Input{}, "Stopped", nil
		} else if x.taking.Err() != nil {
			return input, "", x.taking.Err()
		}
		if err != nil {
			problems = joined(problems, x.Agent.Redact(fmt.Sprintf("I could not read %s: %v.", file.Name, err)))
		}
	}
	if problems != "" && input.Text != "" {
		input.Quoted = joined(input.Quoted, problems)
	}
	return input, problems, nil
}

// fileName makes a sender's name for a file harmless as a name on disk.
func fileName(name string) string {
	return cmp.Or(strings.TrimLeft(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, text.Tail(path.Base(name), 100)), "."), "file")
}

func (x *exchange) fetch(ctx context.Context, file Attachment) (data []byte, err error) {
	const tries = 6
	if file.Size > MaxFile {
		return nil, errTooLarge
	}
	var pause backoff
	for try := 1; ; try++ {
		attempt, cancel := context.WithTimeout(ctx, filePatience)
		data, err = x.service.Fetch(attempt, file)
		if cancel(); err == nil || refused(err) || try == tries || !pause.wait(ctx, err) {
			return data, err
		}
	}
}

// attach adds a file to the input: speech as the sender's words, a picture as
// itself, and a document as outside text. The owner's tools also get a copy.
func (x *exchange) attach(ctx context.Context, input *event.Input, number int, file Attachment, data []byte) (err error) {
	if file.Voice {
		model := x.Agent.Settings.Now().Channels.Transcription
		if model == "" {
			return errors.New("voice notes need a model in the setting channels.transcription")
		}
		said, err := x.Agent.Models.Transcribe(ctx, model, x.to.String(), file.Name, data)
		if file.Foreign {
			input.Quoted = joined(input.Quoted, said)
		} else {
			input.Text = joined(input.Text, said)
		}
		return err
	}
	label := "File " + file.Name
	if x.to.Kind == Owner {
		saved := fmt.Sprintf("inbox/%d-%d-%s", x.arrival.ID, number+1, file.Name)
		if err := save(x.Agent.Tools.Policy.Workspace, saved, data); err != nil {
			return err
		}
		label += ", saved as " + saved
	}
	var content string
	switch kind := http.DetectContentType(data); {
	case llm.IsImageType(kind):
		var image llm.Image
		if image, err = llm.ReadImage(bytes.NewReader(data)); err == nil {
			input.Images = append(input.Images, image)
		}
	case ingest.Supported(file.Name):
		content, err = ingest.Text(file.Name, data)
	case strings.HasPrefix(kind, "text/"):
		content, err = ingest.Text(".txt", data)
	default:
		err = errors.New("I read pictures, text, PDF and DOCX")
	}
	if err != nil && x.to.Kind != Owner {
		return err
	} else if err != nil {
		content = fmt.Sprintf("[Not shown: %v]", err)
	}
	status, err := x.Agent.Status(x.session)
	// A byte for each token of the window is about a quarter of it.
	if room := min(status.Window, 100_000) / len(x.Files); len(content) > room {
		content = fmt.Sprintf("%s\n[Cut: this is the first %d of %d bytes.]", text.Head(content, room), room, len(content))
	}
	input.Quoted = joined(input.Quoted, label+"\n"+content)
	return err
}

func save(workspace, name string, data []byte) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return disk.Replace(root, name, data, 0o600)
}
