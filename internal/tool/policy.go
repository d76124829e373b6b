package tool

import (
	"cmp"
	"strings"
)

// A Policy says what the owner's tools may do without asking.
type Policy struct {
	// Workspace is where relative paths start and commands run.
	Workspace string
	// Home holds Weft's secrets, settings and data. Tools never reach into it,
	// but for the folder HomeWorkspace.
	Home, HomeWorkspace string
	// Paths maps other folders to "read" or "write".
	Paths map[string]string
}

// A verdict is the gate's yes, which may be subject to the owner's.
type verdict struct {
	ask  string // why the owner must approve, if they must
	plan string // what they are shown
	path place
}

func (p Policy) decide(manifest Manifest, caller Caller, plan Plan) (verdict, error) {
	var needs Permission
	if plan.Path != "" {
		needs = ReadFiles
	}
	if plan.Write {
		needs = WriteFiles
	}
	if plan.Command != "" {
		needs |= RunCommands
	}
	if needs&^manifest.Needs != 0 || manifest.ReadOnly && needs&^ReadFiles != 0 {
		return verdict{}, refuse("%s asked for more than its manifest declares", manifest.Name)
	}
	if needs != 0 && !caller.From.IsOwner() {
		return verdict{}, refuse("only the owner may use files and commands")
	}
	if manifest.Needs&WriteMemory != 0 && caller.Ephemeral {
		return verdict{}, refuse("this conversation is ephemeral, so nothing of it is remembered")
	}
	var v verdict
	var reasons, shown []string
	if plan.Path != "" {
		var err error
		if v.path, err = p.locate(plan.Path); err != nil {
			return verdict{}, err
		}
		verb := "read"
		if plan.Write {
			verb = "write"
		}
		if shown = append(shown, verb+" "+v.path.String()); !p.permits(v.path, plan.Write) {
			reasons = append(reasons, "the path is outside the workspace")
		}
	}
	if plan.Command != "" {
		shown = append(shown, plan.Command)
		reasons = append(reasons, "commands run with your own rights")
	}
	if plan.Confirm != "" {
		reasons = append(reasons, plan.Confirm)
	}
	if plan.Detail != "" {
		shown = append(shown, plan.Detail)
	}
	v.ask, v.plan = strings.Join(reasons, "; "), cmp.Or(strings.Join(shown, "\n"), plan.Summary)
	return v, nil
}
