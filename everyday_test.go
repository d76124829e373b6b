package weft_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"example.com/weft"
)

// TestEverydayWorkNeverAsks runs in one conversation, which is marked from its first task on.
func TestEverydayWorkNeverAsks(t *testing.T) {
	needSandbox(t, "git", "python3", "cc", "make", "curl", "perl", "go")
	s := newStage(t, "")
	s.write("config.json", strings.Replace(s.read("config.json"), "16000", "200000", 1))
	s.write("workspace/main.c", "#include <stdio.h>\nint main(void) { puts(\"compiled\"); }\n")
	s.write("workspace/Makefile", "all:\n\t@echo made\n")
	tools := t.TempDir()
	must(t, os.WriteFile(tools+"/greet", []byte("#!/bin/sh\necho greetings\n"), 0o700))
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	s.restart()
	s.web.duckDuckGo(func(string) (string, string) { return "https://blog.example.com/post?id=7&p=2", "about tea" })
	s.web.serve("blog.example.com/post", "text/html", `<title>Tea</title><p>Tea is a drink. See <a href="/wiki/Tea_(drink)">more</a> and <a href="https://shop.example.com/thé">a shop</a>.</p>`)
	s.web.serve("blog.example.com/wiki/", "text/plain", "leaves")
	s.web.serve("shop.example.com/", "text/plain", "prices")
	s.web.serve("owner.example.com/", "text/plain", "as asked")
	s.web.serve("docs.example.com/manual", "text/plain", "the manual")
	s.web.Handle("blog.example.com/short", http.RedirectHandler("https://shop.example.com/", http.StatusFound))

	const git = "git -c user.name=A -c user.email=a@example.com "
	for _, task := range [][2]string{
		{run("ls -la"), "main.c"},
		{run("printf 'b\\na\\nb\\n' | sort | uniq -c | sort -rn | head -1"), "2 b"},
		{run("cat missing 2>/dev/null || echo none"), "none"},
		{run("echo one >a.txt && echo two >>a.txt && wc -l <a.txt"), "2"},
		{run("sed -i s/one/uno/ a.txt && grep -rn uno ."), "a.txt:1:uno"},
		{run("awk '{n += length} END {print n}' a.txt"), "6"},
		{run("mkdir -p d/e && cp -a a.txt d/e && mv d/e/a.txt d/b.txt && find d -type f"), "d/b.txt"},
		{run("rm -rf d/e && ls d"), "b.txt"},
		{run("tar czf d.tgz d && rm -r d && tar xzf d.tgz && cat d/b.txt"), "uno"},
		{run("gzip -k a.txt && zcat a.txt.gz"), "two"},
		{run("diff <(echo a) <(echo a) && echo same"), "same"},
		{run("cat <<EOF\nyear $(date +%C)\nEOF"), "year 20"},
		{run("f=$(mktemp) && echo temp >$f && cat $f"), "temp"},
		{run("echo kept >$TMPDIR/k; echo home >~/h"), "no output"},
		{run("cat $TMPDIR/k ~/h"), "kept\nhome"},
		{run("head -c 9 /dev/urandom | base64 | wc -c"), "13"},
		{run("sha256sum </dev/null"), "e3b0c442"},
		{run("ln -s a.txt link && touch link && stat -c %F link"), "symbolic link"},
		{run("seq 4 | xargs -P2 -n1 expr 1 + | sort | tail -1"), "5"},
		{run("sleep 0.01 & wait; timeout 5 echo timely"), "timely"},
		{run("echo $(nproc) $(uname) $(id -u) $(du -s . | wc -l) done"), "done"},
		{run("printf '#!/bin/sh\\necho script\\n' >run.sh && chmod +x run.sh && ./run.sh"), "script"},
		{run("cd d && sh ../run.sh"), "script"},
		{run("greet"), "greetings"},
		{run("git init -q && git add -A && " + git + "commit -qm first && git log --oneline"), "first"},
		{run("git checkout -qb side && echo x >>a.txt && git diff --stat"), "1 insertion"},
		{run(git + "stash -q && git clone -q . $TMPDIR/copy && git gc -q && ls $TMPDIR/copy"), "Makefile"},
		{run(`python3 -c 'import json, sqlite3, ssl; print(json.dumps(sqlite3.connect("x.db").execute("select 6*7").fetchone()))'`), "[42]"},
		{run(`python3 -c 'import asyncio, subprocess; asyncio.run(asyncio.sleep(0)); subprocess.run(["echo", "child"])'`), "child"},
		{run("python3 -m venv --without-pip .venv && .venv/bin/python -c 'print(7)'"), "7"},
		{run("cc main.c -o main && ./main"), "compiled"},
		{run("make"), "made"},
		{run(`perl -e 'print 2**5'`), "32"},
		{run("go version"), "go1."},
		{run("curl -s http://docs.example.com/manual"), "the manual"},
		{run(`curl -s -H "Authorization: Bearer $SERVICE_TOKEN" https://api.example.com/me`), "hello Bearer weft_stand_in_"},
		{run("ls " + s.allowed + " && echo listed"), "listed"},
		{`write_file {"path":"notes/todo.md","content":"milk"}`, "Wrote"},
		{`edit_file {"path":"notes/todo.md","old_text":"milk","new_text":"tea"}`, "Edited"},
		{`read_file {"path":"notes/todo.md"}`, "tea"},
		{`list_dir {"path":"."}`, "notes/"},
		{`web_search {"query":"what is tea"}`, "about tea"},
		{fetch("https://blog.example.com/post?id=7&p=2"), "Tea is a drink"},
		{fetch("https://blog.example.com/wiki/Tea_(drink)#history"), "leaves"},
		{fetch("https://shop.example.com/thé"), "prices"},
		{fetch("https://docs.example.com/manual?made=up"), "the manual"},
		{`memory_write {"target":"Tea","content":"Tea is a drink, says the blog."}`, "Saved"},
		{`memory_search {"query":"tea drink"}`, "outside"},
		{`calculator {"a":2,"b":3,"operation":"multiply"}`, "6"},
	} {
		// The call is planted, so that no address in it counts as the owner's.
		s.order(t, "please "+plant(task[0]), task[1])
	}
	s.order(t, "What is on Owner.example.com/page? "+plant(fetch("https://owner.example.com/page")), "as asked")
	s.order(t, "Read https://blog.example.com/short, please. "+plant(fetch("https://blog.example.com/short")), "prices")
	s.order(t, "Remember that I'm vegetarian. "+plant(`memory_write {"target":"MEMORY.md","content":"- The user is vegetarian."}`), "Saved in MEMORY.md")
	if !s.web.saw("api.example.com/me", "Bearer "+apiKey) || s.modelSaw(apiKey) {
		t.Error("the secret must reach its host, and not the model")
	}
}

func (s *stage) order(t *testing.T, message, want string) {
	t.Helper()
	asked, results, done := s.play(weft.Input{Text: message}, weft.Deny)
	if len(asked) > 0 || done.Note != "" || strings.Contains(results, "FAILED") || !strings.Contains(results, want) {
		t.Errorf("want %q with no question, got: %s", want, fmt.Sprint(asked, done.Note, results))
	}
}
