package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

// maxLine bounds the memory that one line takes. The gate pages what is longer than a result.
const maxLine = 8 << 20

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"first line, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"lines"`
}

func planRead(caller tool.Caller, a readArgs) (tool.Plan, error) {
	if a.Path == "" {
		return tool.Plan{}, errNoPath
	}
	return tool.Plan{Summary: a.Path, Path: a.Path, Run: func(ctx context.Context, grant tool.Grant) (tool.Result, error) {
		file, size, err := open(grant, a.Path)
		if err != nil {
			return tool.Result{}, err
		}
		defer file.Close()
		reader := bufio.NewReader(file)
		start, _ := reader.Peek(512) // a short file gives what it has
		kind := http.DetectContentType(start)
		if llm.IsImageType(kind) {
			return readImage(reader, a.Path)
		}
		if kind == "application/pdf" || !strings.Contains(kind, "utf-16") && strings.ContainsRune(string(start), 0) {
			return tool.Result{}, fmt.Errorf("%s is not text (%s, %s)", a.Path, kind, humanize.IBytes(uint64(size)))
		}
		page, err := a.page(ctx, text.Reader(reader), caller.OutputLimit-tool.NoteRoom)
		return tool.Result{Text: page}, err
	}}, nil
}

func readImage(file io.Reader, path string) (tool.Result, error) {
	image, err := llm.ReadImage(file)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s: %w", path, err)
	}
	return tool.Result{Text: path + " is this image.", Images: []llm.Image{image}}, nil
}

// page returns the lines asked for, as many as fit in room, and says where to go on.
func (a readArgs) page(ctx context.Context, file io.Reader, room int) (string, error) {
	first := max(a.Offset, 1)
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	var page strings.Builder
	number := 0
	for lines.Scan() && ctx.Err() == nil {
		if number++; number < first {
			continue
		}
		if number > first && (number-first == a.Limit || page.Len()+len(lines.Bytes()) >= room) {
			return fmt.Sprintf("%s[lines %d to %d; go on with offset %d]", &page, first, number-1, number), nil
		}
		page.Write(lines.Bytes())
		page.WriteByte('\n')
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return page.String(), fmt.Errorf("line %d is over %s; use exec to look at parts of it", number+1, humanize.IBytes(maxLine))
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return "", err
	}
	if number == 0 {
		return "(empty file)", nil
	}
	if number < first {
		return "", fmt.Errorf("%s has only %d lines", a.Path, number)
	}
	return page.String(), nil
}
