package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/journal"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/store"
)

// grant makes the capabilities for a plan that was allowed.
func (c *call) grant() (grant Grant, release func(), err error) {
	if c.plan.needs()&Network != 0 {
		grant.Client = c.Network.Client(c.pass())
	}
	if c.plan.Command != "" {
		grant.Launch = c.launch
	}
	grant.Relay = func(ctx context.Context, why, asked string) error {
		return c.ask(ctx, question{plan: []string{asked}, reasons: []reason{{why: why}}})
	}
	if c.plan.Path == "" {
		return grant, func() {}, nil
	}
	if grant.Root, err = c.path.open(); err != nil {
		return Grant{}, nil, err
	}
	grant.Name = c.path.name
	if c.plan.Write {
		file := journal.File{Log: c.Log, Root: grant.Root, Name: grant.Name, Space: c.Space, Path: c.path.String()}
		grant.Save = func(edit func(string) (string, error)) error {
			_, err := file.Edit(store.Origin{Cause: store.ByTool, Conversation: c.Conversation, Turn: c.Turn}, c.keepingSecrets(edit))
			return err
		}
	}
	return grant, func() { grant.Root.Close() }, nil
}

// keepingSecrets stops an edit from writing the masks that the model saw over a file's real keys.
func (c *call) keepingSecrets(edit func(string) (string, error)) func(string) (string, error) {
	return func(old string) (string, error) {
		edited, err := edit(old)
		if err == nil && strings.Count(edited, secret.Mask) > strings.Count(old, secret.Mask) && c.Redact(old) != old {
			return "", errors.New("the file holds secrets that you see masked, and this would destroy them; change only the other lines, with edit_file")
		}
		return edited, err
	}
}

func (c *call) pass() egress.Pass {
	pass := egress.Pass{Conversation: c.Conversation, Tool: c.tool.Name, Permit: c.permit, Endpoint: c.plan.Endpoint}
	if c.From.IsOwner() {
		pass.Private = c.access.PrivateHosts
	}
	return pass
}

// launch runs the plan's command, and then tells of what the proxy refused it.
func (c *call) launch(ctx context.Context, output io.Writer) (int, error) {
	command := sandbox.Command{Args: sandbox.Shell(c.plan.Command), Dir: c.Policy.Workspace, Stdout: output, Stderr: output}
	for _, name := range c.access.Env {
		if value := c.Secret(name); value != "" && len(c.access.Secrets[name]) == 0 {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	if !c.confined {
		return sandbox.Run(ctx, command)
	}
	var secrets []egress.Secret
	for _, name := range slices.Sorted(maps.Keys(c.access.Secrets)) {
		if value := c.Secret(name); value != "" {
			secrets = append(secrets, egress.Secret{Name: name, Value: value, Hosts: c.access.Secrets[name]})
		}
	}
	command.Rules = c.confinement()
	proxy, err := c.Policy.Confine(ctx, &command, c.Network, c.pass(), secrets)
	if err != nil {
		return 0, err
	}
	defer proxy.Close()
	code, err := sandbox.Run(ctx, command)
	for _, refusal := range proxy.Refusals() {
		fmt.Fprintf(output, "\n[Network refused: %s]", refusal)
	}
	return code, err
}

// confinement gives a command the folders that the file tools have without asking, and the one it was granted.
func (c *call) confinement() *sandbox.Rules {
	read, write := c.Policy.folders()
	if c.Marked {
		read, write = append(read, write...), nil
	}
	if c.plan.Write {
		write = append(write, c.path.String())
	}
	if _, err := c.Policy.locate("."); err == nil {
		write = append(write, c.Policy.Workspace)
	}
	return &sandbox.Rules{Read: append(read, c.Policy.skills()...), Write: write, Private: c.Policy.Home.Shell()}
}
