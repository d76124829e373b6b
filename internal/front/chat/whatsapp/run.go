package whatsapp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
)

const program = "weft-whatsapp"

// LinkDevice shows a QR code and returns once a phone has scanned it, or at once if one has before.
func LinkDevice(ctx context.Context, link chat.Link, screen io.Writer) error {
	return run(ctx, link, "link", sandbox.Command{Stdout: screen})
}

// find looks beside Weft's own binary, and then on PATH.
func find() (string, error) {
	self, _ := os.Executable() // without it, the first try fails
	for _, name := range []string{filepath.Join(filepath.Dir(self), program), program} {
		if path, err := exec.LookPath(name); err == nil && filepath.IsAbs(path) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", errors.New(program + " is not installed. Build it with `go build` in the source's whatsapp folder, and put it beside weft")
}

// run lets the program reach WhatsApp's hosts, through the proxy, and its own folder.
func run(ctx context.Context, link chat.Link, verb string, command sandbox.Command) error {
	path, err := find()
	if err != nil {
		return err
	}
	dir := filepath.Join(link.Home.Data(), "whatsapp")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	proxy, err := link.Network.Proxy(ctx, egress.Pass{Tool: program, Endpoint: link.URL, Permit: func(_ context.Context, r egress.Request) error {
		if link.URL != "" || !egress.Listed([]string{"*.whatsapp.com", "*.whatsapp.net"}, r.URL) {
			return errors.New("it is not one of WhatsApp's hosts")
		}
		return nil
	}}, nil)
	if err != nil {
		return err
	}
	defer proxy.Close()
	var last lastWords
	command.Args, command.Dir, command.Stderr = []string{path, verb}, dir, &last
	if command.Env, err = proxy.Env(filepath.Join(dir, "certificates")); err != nil {
		return err
	}
	if _, err := sandbox.Check(); err == nil {
		command.Rules = &sandbox.Rules{Read: []string{path}, Write: []string{dir}, Hidden: []string{string(link.Home)}, Private: filepath.Join(dir, "private"), Proxy: proxy.Address}
	}
	code, err := sandbox.Run(ctx, command)
	if err == nil && code != 0 {
		return fmt.Errorf("%s (exit code %d)", text.Line(string(last), 300), code)
	}
	return err
}

// lastWords keeps the end of what is written to it.
type lastWords string

func (w *lastWords) Write(data []byte) (int, error) {
	*w = lastWords(text.Tail(string(*w)+string(data), 300))
	return len(data), nil
}
