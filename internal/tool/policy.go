package tool

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/sandbox"
)

// A Policy says what the owner's tools may do without asking.
type Policy struct {
	// Workspace is where relative paths start and commands run.
	Workspace string
	// Home holds Weft's secrets, settings and data. Tools never reach into it, but for its workspace.
	Home config.Home
	// Access returns the settings in force.
	Access func() config.Access
	// Skills, if set, lists folders that may be read, and never written, wherever they lie.
	Skills func() []string
}

// Confinement says what confines commands, or why each has to be approved.
func Confinement(access config.Access) (string, error) {
	if access.Sandbox == "off" {
		return "", errors.New("access.sandbox is off")
	}
	return sandbox.Check()
}

// needs is what a plan asks for.
func (p Plan) needs() (needs Permission) {
	if p.Path != "" {
		needs = ReadFiles
	}
	if p.Write {
		needs = WriteFiles
	}
	if p.Command != "" {
		needs |= RunCommands
	}
	if p.URL != nil || len(p.Hosts) > 0 || p.Endpoint != "" {
		needs |= Network
	}
	return needs
}

// decide refuses the plan, or gets whatever yes it needs from the owner.
func (c *call) decide(ctx context.Context) error {
	needs := c.plan.needs()
	switch {
	case needs&^c.tool.Needs != 0 || c.tool.ReadOnly && needs&(WriteFiles|RunCommands) != 0:
		return refuse("%s asked for more than its manifest declares", c.tool.Name)
	case needs&^Network != 0 && !c.From.IsOwner():
		return refuse("only the owner may use files and commands")
	case c.tool.Needs&WriteMemory != 0 && c.Ephemeral:
		return refuse("this conversation is ephemeral, so nothing of it is remembered")
	}
	var q question
	for _, judge := range []func(*question) error{c.judgePath, c.judgeCommand, c.judgeURL} {
		if err := judge(&q); err != nil {
			return err
		}
	}
	if c.plan.Confirm != "" {
		q.because(c.plan.Confirm, "")
	}
	if c.plan.Exit != "" && c.Marked {
		q.because(c.plan.Exit+afterOutside, c.plan.Always)
	}
	q.show(c.plan.Detail)
	return c.ask(ctx, q)
}

const afterOutside = ", after reading text that you did not write"

func (c *call) judgePath(q *question) (err error) {
	if c.plan.Path == "" {
		return nil
	}
	if at, ok := c.Policy.inSkill(c.plan.Path); ok {
		if c.path = at; c.plan.Write {
			return refuse("skills are read-only; propose a change with draft_skill")
		}
		return nil
	}
	if c.path, err = c.Policy.locate(c.plan.Path); err != nil {
		return err
	}
	act := "read " + c.path.String()
	if c.plan.Write {
		act = "write " + c.path.String()
	}
	q.show(act)
	switch read, write := c.Policy.folders(); {
	case c.path.within(c.Policy.Workspace):
	case !c.path.within(write...) && (c.plan.Write || !c.path.within(read...)):
		q.because("the path is outside the workspace", act)
	case c.plan.Write && c.Marked:
		q.because("this writes outside the workspace"+afterOutside, act)
	}
	// A command has such a folder anyway. Granted by name, it could be swapped for a link by another command.
	if c.plan.Command != "" && len(q.reasons) == 0 {
		c.plan.Write = false
	}
	return nil
}

func (c *call) judgeCommand(q *question) error {
	if c.plan.Command == "" {
		return nil
	}
	if err := c.Policy.checkWorkspace(); err != nil {
		return err
	}
	q.show(c.plan.Command)
	_, unconfined := Confinement(c.access)
	if c.confined = unconfined == nil; !c.confined {
		q.because(fmt.Sprintf("the command would run with all your rights, as %v", unconfined), fmt.Sprintf("run in %s: %s", c.Policy.Workspace, c.plan.Command))
	}
	return nil
}

// judgeURL asks before an address that the model may have loaded with what it has seen.
func (c *call) judgeURL(q *question) error {
	address := c.plan.URL
	if address == nil {
		return nil
	}
	if err := c.checkLists(address); err != nil {
		return err
	}
	q.show(address.String())
	if c.composed = c.Marked && (c.Vouched == nil || !c.Vouched(address.String())); c.composed && !egress.Listed(c.access.Domains, address) {
		q.because(composedURL, reach(address))
	}
	return nil
}

// EscapeNonASCII gives a part of an address the one spelling in which it is both judged and sent.
func EscapeNonASCII(part string) string {
	var escaped strings.Builder
	for _, c := range []byte(part) {
		if c > unicode.MaxASCII {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

const composedURL = "the model made up this address" + afterOutside

func reach(address *url.URL) string { return "reach " + egress.Host(address) }

// checkLists applies the lists that no approval overrides.
func (c *call) checkLists(address *url.URL) error {
	if list, limited := c.access.ToolDomains[c.tool.Name]; limited && !egress.Listed(list, address) {
		return refuse("access.toolDomains lets %s reach only: %s", c.tool.Name, strings.Join(list, ", "))
	}
	if c.access.OnlyDomains && !egress.Listed(c.access.Domains, address) && !c.hasSecret(address) {
		return refuse("%s is not in access.domains, and access.onlyDomains is set", egress.Host(address))
	}
	return nil
}

func (c *call) hasSecret(address *url.URL) bool {
	for _, hosts := range c.access.Secrets {
		if c.plan.Command != "" && egress.Listed(hosts, address) {
			return true
		}
	}
	return false
}

// permit judges each request that the call comes to make: a command's, and a redirect.
func (c *call) permit(ctx context.Context, r egress.Request) error {
	if err := c.checkLists(r.URL); err != nil {
		return err
	}
	var q question
	approved := egress.Listed(c.access.Domains, r.URL)
	switch {
	case c.plan.Command != "":
		if q.show(c.plan.Command); !approved && !c.hasSecret(r.URL) {
			q.because("the command wants to "+reach(r.URL), reach(r.URL))
		}
		if r.Secret != "" && c.Marked && r.Method != http.MethodGet && r.Method != http.MethodHead {
			act := fmt.Sprintf("%s %s with %s", r.Method, r.URL, r.Secret)
			q.because("the command wants to "+act+afterOutside, act)
		}
	case c.plan.URL == nil:
		if !egress.Listed(c.plan.Hosts, r.URL) {
			return refuse("%s is not one of the hosts that %s declares", egress.Host(r.URL), c.tool.Name)
		}
	// An approved host may redirect wherever the model's address told it to.
	case c.composed && !approved && egress.Host(r.URL) != egress.Host(c.plan.URL):
		q.show(c.plan.URL.String(), "redirects to "+r.URL.String())
		q.because(composedURL, reach(r.URL))
	}
	return c.ask(ctx, q)
}
