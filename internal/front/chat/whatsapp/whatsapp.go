// Package whatsapp talks to weft-whatsapp, the program that holds the linked
// device. It is a program of its own because its libraries are under the GPL.
// The two exchange one JSON object a line; whatsapp/internal/bridge is the other end.
package whatsapp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/sandbox"
)

// Driver returns WhatsApp's driver.
func Driver() chat.Driver {
	return chat.Driver{Dialect: markup.WhatsApp, Open: func(link chat.Link) (chat.Service, error) { return &service{link: link}, nil }}
}

// A line is a request, an event, or the reply to the one with the same Seq.
type line struct {
	Op      string        `json:"op"`
	Seq     int64         `json:"seq,omitempty"`
	To      string        `json:"to,omitempty"`
	ID      string        `json:"id,omitempty"`
	Key     string        `json:"key,omitempty"`
	Text    string        `json:"text,omitempty"`
	Data    []byte        `json:"data,omitempty"`
	Message *chat.Message `json:"message,omitempty"`
	Error   string        `json:"error,omitempty"`
	Refused bool          `json:"refused,omitempty"`
}

func (l line) err() error {
	switch {
	case l.Refused:
		return chat.Refuse(errors.New(l.Error))
	case l.Error != "":
		return errors.New(l.Error)
	}
	return nil
}

type service struct {
	link chat.Link
	// child is set while the device is connected.
	child atomic.Pointer[child]
	seq   atomic.Int64
}

// A child is one run of the program.
type child struct {
	input *os.File
	ended <-chan struct{}
	// waiting holds a chan line for each request.
	waiting sync.Map
}

// write is safe for concurrent use, as a File's is.
func (c *child) write(l line) error { return json.NewEncoder(c.input).Encode(l) }

// Listen runs the program until it ends, so the channel's reconnecting is its supervision.
func (s *service) Listen(ctx context.Context, in *chat.Inbox) error {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return errors.Join(err, theirInput.Close())
	}
	defer output.Close()
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, s.link, "serve", sandbox.Command{Stdin: theirInput, Stdout: theirOutput})
		theirInput.Close()
		theirOutput.Close()
	}()
	err = s.hear(in, &child{input: input, ended: ctx.Done()}, json.NewDecoder(output))
	s.child.Store(nil)
	stop()
	if exit := <-ended; err == nil {
		return fmt.Errorf("%s ended: %w", program, exit)
	}
	return err
}

// hear returns nil when the program's output ends.
func (s *service) hear(in *chat.Inbox, c *child, lines *json.Decoder) error {
	for l := (line{}); lines.Decode(&l) == nil; l = (line{}) {
		switch l.Op {
		case "up":
			s.child.Store(c)
			in.Up("+" + l.ID)
		case "down":
			return l.err()
		case "message":
			if _, err := in.Receive(*l.Message); err != nil {
				return err
			}
			go func() { _ = c.write(line{Op: "reply", Seq: l.Seq}) }() // if this is lost, the message comes again
		case "reply":
			if reply, ok := c.waiting.LoadAndDelete(l.Seq); ok {
				reply.(chan line) <- l
			}
		}
	}
	return nil
}

var errDown = errors.New("WhatsApp is not connected")

func (s *service) ask(ctx context.Context, request line) (line, error) {
	c := s.child.Load()
	if c == nil {
		return line{}, errDown
	}
	replied := make(chan line, 1)
	request.Seq = s.seq.Add(1)
	c.waiting.Store(request.Seq, replied)
	defer c.waiting.Delete(request.Seq)
	if err := c.write(request); err != nil {
		return line{}, errDown
	}
	select {
	case reply := <-replied:
		return reply, reply.err()
	case <-c.ended:
		return line{}, errDown
	case <-ctx.Done():
		return line{}, ctx.Err()
	}
}

// spelled puts the buttons' commands into the text, as a linked device has no buttons.
func spelled(part chat.Part) string {
	for _, b := range part.Buttons {
		part.Text += "\n" + b.Label + ": send " + b.Command
	}
	return part.Text
}

func (s *service) Send(ctx context.Context, to chat.Address, part chat.Part) (string, error) {
	reply, err := s.ask(ctx, line{Op: "send", To: to.ID, Key: part.Key, Text: spelled(part)})
	return reply.ID, err
}

func (s *service) Edit(ctx context.Context, to chat.Address, id string, part chat.Part) error {
	_, err := s.ask(ctx, line{Op: "edit", To: to.ID, ID: id, Text: spelled(part)})
	return err
}

func (s *service) Delete(ctx context.Context, to chat.Address, id string) error {
	_, err := s.ask(ctx, line{Op: "delete", To: to.ID, ID: id})
	return err
}

func (s *service) Upload(ctx context.Context, to chat.Address, key, name string, data []byte) error {
	_, err := s.ask(ctx, line{Op: "upload", To: to.ID, Key: key, Text: name, Data: data})
	return err
}

func (s *service) Fetch(ctx context.Context, file chat.Attachment) ([]byte, error) {
	reply, err := s.ask(ctx, line{Op: "fetch", ID: file.Ref})
	return reply.Data, err
}

func (s *service) Signal(ctx context.Context, to chat.Address, _ string, stage chat.Stage) error {
	if stage == chat.Ended {
		return nil
	}
	_, err := s.ask(ctx, line{Op: "typing", To: to.ID})
	return err
}
