//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
)

func manual(t *testing.T) map[string]string {
	names, _ := filepath.Glob("../docs/*.md")
	pages := map[string]string{}
	for _, name := range append(names, "../README.md") {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(data)
	}
	return pages
}

// TestTheManualsCommandsRun runs each page's commands in order, in a home of
// its own. One that names a made-up id or file may fail, but never as wrong usage.
func TestTheManualsCommandsRun(t *testing.T) {
	blocks, optional := regexp.MustCompile("(?s)```sh\n(.*?)```"), regexp.MustCompile(` \[-[^\]]*\]`)
	// These would wait for a person, reach the network, or change this machine. Their flags are checked.
	onlyParsed := regexp.MustCompile(`^weft(\s*$|\s+(serve|setup|pair|update|uninstall|stdio|mcp|skills install|extensions (add|enable|login)|memory eval|--agent|-c\s*$))`)
	for name, page := range manual(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			h := newHome(t).use(llmtest.Chat(t, scenes))
			h.write("config.json", `{"api": {"port": 0}}`)
			if strings.Contains(page, "\nweft start") {
				h.start("--self")
			}
			for _, block := range blocks.FindAllStringSubmatch(page, -1) {
				for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", " ")) {
					line, _, _ = strings.Cut(strings.TrimSpace(optional.ReplaceAllString(line, "")), " #")
					if line = strings.TrimSpace(line); line != "weft" && !strings.HasPrefix(line, "weft ") {
						continue
					}
					if onlyParsed.MatchString(line) {
						line = strings.Replace(line, " -- ", " --help -- ", 1) + " --help"
					}
					cmd := exec.CommandContext(t.Context(), "sh", "-c", binary+strings.TrimPrefix(line, "weft"))
					cmd.Env, cmd.Dir = h.env, filepath.Dir(h.dir)
					out, _ := cmd.CombinedOutput()
					if code := cmd.ProcessState.ExitCode(); code != 0 && (code != 1 || strings.Contains(name, "getting-started") && line != "weft doctor") {
						t.Errorf("%s: exit %d\n%s", line, code, out)
					}
				}
			}
		})
	}
}

func TestTheManualBuildsAsASiteWithNoBrokenLink(t *testing.T) {
	site := t.TempDir()
	build := exec.Command("go", "run", "./docs/site", site)
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	pages, _ := filepath.Glob(site + "/docs/*.html")
	for _, page := range append(pages, site+"/index.html") {
		content, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`(?:href|src)="([^":#]*)(?:#([^"]*))?"`).FindAllStringSubmatch(string(content), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if link[1] == "" {
				target = page
			} else if !strings.HasSuffix(target, ".html") { // a file of the repository
				target = filepath.Join("..", strings.TrimPrefix(target, site))
			}
			if linked, err := os.ReadFile(target); err != nil || link[2] != "" && !strings.Contains(string(linked), `id="`+link[2]+`"`) {
				t.Errorf("%s: %s", filepath.Base(page), link[0])
			}
		}
	}
	if len(pages) != len(manual(t))-1 {
		t.Error(pages)
	}
}
