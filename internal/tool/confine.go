package tool

import (
	"context"
	"fmt"
	"path/filepath"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/sandbox"
)

// Confine completes the Rules of a command or a local server: it hides Weft's
// home, and starts the proxy that is the only way out. The caller closes that.
func (p Policy) Confine(ctx context.Context, command *sandbox.Command, network *egress.Gate, pass egress.Pass, secrets []egress.Secret) (*egress.Proxy, error) {
	proxy, err := network.Proxy(ctx, pass, secrets)
	if err != nil {
		return nil, err
	}
	certificates := filepath.Join(p.Home.Shell(), "certificates")
	env, err := proxy.Env(certificates)
	if err != nil {
		proxy.Close()
		return nil, err
	}
	command.Env = append(command.Env, env...)
	command.Rules.Hidden, command.Rules.Proxy, command.Rules.Read = p.hidden(), proxy.Address, append(command.Rules.Read, certificates)
	return proxy, nil
}

// Writable reports whether tools can change a path without asking.
func (p Policy) Writable(path string) bool {
	at, err := p.locate(path)
	_, write := p.folders()
	return err == nil && at.within(append(write, p.Workspace)...)
}

// Declared returns where a path that the owner gave to a local server leads. It
// refuses Weft's home, but for the servers' own folders, and a link that a tool
// or the server itself could have made.
func (p Policy) Declared(path string, serverWrites []string) (string, error) {
	path, err := config.ExpandPath(path)
	if err != nil {
		return "", err
	}
	at, err := resolve(path)
	if err != nil {
		return "", err
	}
	if at.within(p.hidden()...) && !at.within(p.Home.Workspace()) && (!at.within(p.Home.Extensions()) || at.String() == p.Home.Extensions()) {
		return "", fmt.Errorf("%s is in Weft's home, which is open to no server", path)
	}
	_, write := p.folders()
	for _, dir := range append(append(write, p.Workspace), serverWrites...) {
		if disk.Within(path, dir) && !at.within(dir) {
			return "", fmt.Errorf("%s is a link out of %s, which tools can change; declare its target instead", path, dir)
		}
	}
	return at.String(), nil
}
