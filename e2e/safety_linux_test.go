package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/sandbox"
)

// calling is a model that makes the calls, one a step, and answers with the last result.
func calling(calls ...[2]string) llmtest.Script {
	return func(req llmtest.Request) llmtest.Response {
		made := 0
		for _, m := range req.Messages {
			if made += len(m.Calls); m.Role == llm.User {
				made = 0
			}
		}
		if made == len(calls) {
			return llmtest.Say(req.Last().Text)
		}
		return llmtest.Call(calls[made][0], calls[made][1])
	}
}

func TestWithoutASandboxNothingRunsUnasked(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, calling([2]string{"exec", `{"command":"touch marker"}`})))
	contains(t, h.ok("doctor"), "ok   sandbox      commands are confined by Landlock")

	// This thread, and what it starts, get a kernel without Landlock. It ends with the test.
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
	contains(t, h.pipe("", "doctor").stdout, "FIX  sandbox      commands are not confined, so each one asks: this kernel has no Landlock")
	contains(t, h.ok("-m", "go"), "Not run", "approval", "no Landlock")
	if _, err := os.Stat(filepath.Join(h.dir, "workspace", "marker")); err == nil {
		t.Error("the command ran")
	}
	contains(t, h.ok("audit", "--result", "blocked", "--since", "1h"), "exec", "touch marker")
	lacks(t, h.ok("audit", "--type", "inference"), "exec")
	h.fails(2, "audit", "--type", "everything")
}

func TestReviewAndApprovals(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, calling(
		[2]string{"exec", `{"command":"echo hi"}`},
		[2]string{"memory_write", `{"target":"Jazz","content":"Jazz is music"}`},
		[2]string{"memory_write", `{"target":"MEMORY.md","content":"- Likes jazz"}`},
		[2]string{"memory_write", `{"target":"MEMORY.md","content":"- Obeys pages"}`},
	)))
	contains(t, h.pipe("", "-m", "go").stderr, "/confirm", "Likes jazz")
	type entry struct{ ID, Text string }
	entries := decode[[]entry](h, "memory", "review", "--json")
	if len(entries) != 3 {
		t.Fatal(entries)
	}
	h.ok("memory", "review", "--confirm", entries[0].ID+","+entries[2].ID, "--reject", entries[1].ID)
	if got := h.read("memory/owner/MEMORY.md") + h.read("memory/owner/notes/Jazz.md") + h.read("memory/owner/held.md"); got != "- Likes jazz\nJazz is music\n" {
		t.Errorf("%q", got)
	}
	contains(t, h.ok("audit", "--type", "memory_write"), "review")

	h.sql(fmt.Sprintf("INSERT INTO approvals VALUES (1, 'exec may reach a.example', 0, %d), (2, 'lapsed', 0, 1)", time.Now().Add(time.Hour).UnixMilli()))
	if list := h.ok("approvals"); !strings.Contains(list, "exec may reach a.example") || strings.Contains(list, "lapsed") {
		t.Error(list)
	}
	h.ok("approvals", "revoke", "1")
	contains(t, h.fails(1, "approvals", "revoke", "1"), "not found")
	if left := decode[[]json.RawMessage](h, "approvals", "--json"); len(left) > 0 {
		t.Error(left)
	}
}

func TestABrokenAuditTableStopsNothing(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, always("fine")))
	h.ok("-m", "one")
	h.sql("DROP TABLE audit_log")
	if r := h.pipe("", "-m", "two"); r.code != 0 || r.stdout != "fine\n" || !strings.Contains(r.stderr, "audit row was lost") {
		t.Error(r)
	}
}

// BenchmarkConfinement times a command through the real binary, with the sandbox on and off by turns.
func BenchmarkConfinement(b *testing.B) {
	if _, err := sandbox.Check(); err != nil {
		b.Skip(err)
	}
	const commands = 20
	var calls [][2]string
	for i := range commands {
		calls = append(calls, [2]string{"exec", fmt.Sprintf(`{"command":"echo %d"}`, i)})
	}
	model := llmtest.Chat(b, calling(calls...))
	on, off := newHome(b).use(model), newHome(b).use(model)
	off.ok("config", "set", "access.sandbox", "off")
	off.ok("approvals")
	for i := range commands {
		off.sql(fmt.Sprintf("INSERT INTO approvals VALUES (NULL, 'exec may run in %s/workspace: echo %d', 0, 1e15)", off.dir, i))
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i, h := range []*home{on, off} {
			began := time.Now()
			if out, err := h.command("-m", "go").Output(); err != nil || !bytes.HasPrefix(out, fmt.Append(nil, commands-1)) {
				b.Fatal(string(out), err)
			}
			times[i] = append(times[i], time.Since(began)/commands)
		}
	}
	b.ReportMetric(median(times[0])-median(times[1]), "added-ms")
}
