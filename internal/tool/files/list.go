package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/weft/internal/tool"
)

const maxEntries = 10_000

type listArgs struct {
	Path string `json:"path,omitempty"`
}

func planList(_ tool.Caller, a listArgs) (tool.Plan, error) {
	a.Path = cmp.Or(a.Path, ".")
	return tool.Plan{Summary: a.Path, Path: a.Path, Run: a.run}, nil
}

func (a listArgs) run(_ context.Context, grant tool.Grant) (tool.Result, error) {
	if info, err := grant.Root.Stat(grant.Name); err != nil || !info.IsDir() {
		return tool.Result{}, fmt.Errorf("there is no folder %s", a.Path)
	}
	folder, err := grant.Root.Open(grant.Name)
	if err != nil {
		return tool.Result{}, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(maxEntries)
	if errors.Is(err, io.EOF) {
		return tool.Result{Text: "(empty folder)"}, nil
	} else if err != nil {
		return tool.Result{}, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	var list strings.Builder
	for _, entry := range entries {
		list.WriteString(entry.Name())
		if entry.IsDir() {
			list.WriteString("/")
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			list.WriteString("  " + humanize.IBytes(uint64(info.Size())))
		} else if entry.Type()&fs.ModeSymlink != 0 {
			list.WriteString("  (link)")
		}
		list.WriteByte('\n')
	}
	if len(entries) == maxEntries {
		fmt.Fprintf(&list, "[stopped at %d entries]", maxEntries)
	}
	return tool.Result{Text: list.String()}, nil
}
