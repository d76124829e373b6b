package tool

import (
	"example.com/weft/internal/journal"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/store"
)

// grant makes the capabilities for a plan that was allowed.
func (g *Gate) grant(caller Caller, plan Plan, v verdict) (grant Grant, release func(), err error) {
	if plan.Command != "" {
		grant.Launcher = &sandbox.Launcher{Dir: g.Policy.Workspace}
	}
	if plan.Path == "" {
		return grant, func() {}, nil
	}
	if grant.Root, err = v.path.open(); err != nil {
		return Grant{}, nil, err
	}
	grant.Name = v.path.name
	if plan.Write {
		file := journal.File{Log: g.Log, Root: grant.Root, Name: grant.Name, Space: caller.Space, Path: v.path.String()}
		grant.Save = func(edit func(string) (string, error)) error {
			_, err := file.Edit(store.Origin{Cause: store.ByTool, Conversation: caller.Conversation, Turn: caller.Turn}, edit)
			return err
		}
	}
	return grant, func() { grant.Root.Close() }, nil
}
