package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// A turn's sub-agents are so many in all, and so deep.
const maxDelegates, maxDepth = 8, 2

// Delegate returns the tool that hands a task to a sub-agent.
func (a *Agent) Delegate() tool.Tool {
	type args struct {
		Task  string `json:"task" jsonschema:"all that the agent needs; it sees nothing of this conversation"`
		Agent string `json:"agent,omitempty" jsonschema:"a named agent"`
	}
	manifest := tool.Manifest{Name: "delegate", Description: "Hand a task to a sub-agent with a fresh context, and get its answer. Several calls run in parallel.", Catalog: true, Parallel: true}
	return tool.New(manifest, func(caller tool.Caller, in args) (tool.Plan, error) {
		if _, err := a.Settings.Now().AgentNamed(in.Agent); err != nil {
			return tool.Plan{}, err
		}
		return tool.Plan{Summary: strings.TrimSpace(in.Agent + " " + in.Task), Run: func(ctx context.Context, _ tool.Grant) (tool.Result, error) {
			c := a.hold(caller.Conversation)
			defer a.release(c)
			return c.front().delegate(ctx, caller, in.Agent, in.Task)
		}}, nil
	})
}

// root is the turn that a person or a job started, and depth how far below it this one is.
func (t *turn) root() (root *turn, depth int) {
	for root = t; root.session.parent != nil; root = root.session.parent {
		depth++
	}
	return root, depth
}

// delegate runs a turn that has no more than t does: its tools at most, its budget, its mark and its stop.
func (t *turn) delegate(ctx context.Context, caller tool.Caller, name, task string) (tool.Result, error) {
	root, depth := t.root()
	if depth >= maxDepth {
		return tool.Result{}, errors.New("sub-agents go no deeper; do this yourself")
	}
	if root.delegated.Add(1) > maxDelegates {
		return tool.Result{}, fmt.Errorf("a turn has at most %d sub-agents; do this yourself", maxDelegates)
	}
	from := caller.From
	from.Parent = t.id
	session := Session{
		Conversation: store.OriginAgent + ":" + newID(12), Origin: store.OriginAgent, Space: t.space, Agent: name, From: from,
		Only: caller.Tools, Account: t.account(), Cap: t.session.Cap, parent: t,
	}
	if name == "" {
		session.Agent, session.Model = caller.Agent, t.settings.Model
	}
	receipt, err := t.agent.Send(ctx, &session, event.Input{Text: task, Outside: caller.Marked})
	if err != nil {
		return tool.Result{}, err
	}
	var held []event.Held
	outcome, err := t.agent.Wait(ctx, receipt, func(e event.Event) {
		if result, ok := e.Body.(event.ToolResult); ok {
			held = append(held, result.Held...)
		}
	})
	if err == nil {
		err = outcome.Err()
	}
	return tool.Result{Text: outcome.Text, Outside: outcome.Outside, Held: held}, err
}

// narrowed is the tools that both lists allow. Nil allows all.
func narrowed(tools, only []string) []string {
	if only == nil {
		return tools
	} else if tools == nil {
		return only
	}
	return slices.DeleteFunc(slices.Clone(tools), func(name string) bool { return !slices.Contains(only, name) })
}

// vouched is history.vouched, where a sub-agent may also use what its parent could.
func (t *turn) vouched(address string) bool {
	t.mu.Lock()
	own := t.history.vouched(address)
	t.mu.Unlock()
	return own || t.session.parent != nil && t.session.parent.vouched(address)
}
