// Command site builds the manual as static pages: go run ./docs/site [FOLDER], from the repository's top.
package main

import (
	"bytes"
	"fmt"
	"html"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
)

const frame = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>%s</title>
<style>:root{color-scheme:light dark}body{font:16px/1.55 system-ui;max-width:52rem;margin:2rem auto;padding:0 1rem}pre{overflow:auto;padding:.8rem;background:#8882}
table{border-collapse:collapse}td,th{text-align:left;vertical-align:top;padding:.4rem 1rem .4rem 0;border-bottom:1px solid #8884}img{max-width:100%%}</style>
<a href="%sindex.html">Weft</a>%s`

func main() {
	if err := build(append(os.Args[1:], "site")[0]); err != nil {
		log.Fatal(err)
	}
}

func build(out string) error {
	images := filepath.Join(out, "docs", "images")
	if err := os.RemoveAll(images); err != nil {
		return err
	}
	if err := os.CopyFS(images, os.DirFS("docs/images")); err != nil {
		return err
	}
	pages, _ := filepath.Glob("docs/*.md") // the pattern is valid
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	renamed := strings.NewReplacer("README.md", "index.html", ".md", ".html").Replace
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		source, err := os.ReadFile(page)
		var body bytes.Buffer
		if err == nil {
			err = markdown.Convert(source, &body)
		}
		if err != nil {
			return err
		}
		title, _, _ := strings.Cut(strings.TrimPrefix(string(source), "# "), "\n")
		linked := regexp.MustCompile(`href="[^":]*"`).ReplaceAllStringFunc(body.String(), renamed)
		top := strings.Repeat("../", strings.Count(filepath.ToSlash(page), "/"))
		if err := os.WriteFile(filepath.Join(out, renamed(page)), fmt.Appendf(nil, frame, html.EscapeString(title), top, linked), 0o644); err != nil {
			return err
		}
	}
	return nil
}
