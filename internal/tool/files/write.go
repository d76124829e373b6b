package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"example.com/weft/internal/tool"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func planWrite(_ tool.Caller, a writeArgs) (tool.Plan, error) {
	if a.Path == "" {
		return tool.Plan{}, errNoPath
	}
	return tool.Plan{Summary: a.Path, Path: a.Path, Write: true, Detail: a.Content, Run: func(_ context.Context, grant tool.Grant) (tool.Result, error) {
		if err := grant.Save(func(string) (string, error) { return a.Content, nil }); err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: fmt.Sprintf("Wrote %d bytes to %s.", len(a.Content), a.Path)}, nil
	}}, nil
}

type editArgs struct {
	Path    string `json:"path"`
	OldText string `json:"old_text"`
	NewText string `json:"new_text"`
}

func planEdit(_ tool.Caller, a editArgs) (tool.Plan, error) {
	if a.Path == "" {
		return tool.Plan{}, errNoPath
	}
	if a.OldText == "" {
		return tool.Plan{}, errors.New("old_text is empty; use write_file to make a file")
	}
	detail := "- " + strings.ReplaceAll(a.OldText, "\n", "\n- ") + "\n+ " + strings.ReplaceAll(a.NewText, "\n", "\n+ ")
	return tool.Plan{Summary: a.Path, Path: a.Path, Write: true, Detail: detail, Run: a.run}, nil
}

func (a editArgs) run(_ context.Context, grant tool.Grant) (tool.Result, error) {
	if _, err := grant.Root.Stat(grant.Name); errors.Is(err, fs.ErrNotExist) {
		return tool.Result{}, fmt.Errorf("%s does not exist", a.Path)
	}
	var line int
	err := grant.Save(func(old string) (edited string, err error) {
		edited, line, err = replaceOnce(old, a.OldText, a.NewText)
		return edited, err
	})
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Text: fmt.Sprintf("Edited %s at line %d.", a.Path, line)}, nil
}

// replaceOnce changes the one match and no other byte. The model sees lines
// without their carriage returns, so they are put back where the file has them.
func replaceOnce(content, old, replacement string) (edited string, line int, err error) {
	if strings.ContainsRune(content, 0) {
		return "", 0, errors.New("the file is not UTF-8 text; use write_file or exec")
	}
	crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace
	if strings.Contains(content, "\r\n") && strings.Contains(content, crlf(old)) {
		old, replacement = crlf(old), crlf(replacement)
	}
	at := strings.Index(content, old)
	if at < 0 {
		return "", 0, errors.New("old_text is not in the file; read it and copy the text exactly, spaces included")
	}
	if at != strings.LastIndex(content, old) {
		return "", 0, errors.New("old_text is in the file more than once; include more of the lines around it")
	}
	return content[:at] + replacement + content[at+len(old):], strings.Count(content[:at], "\n") + 1, nil
}
