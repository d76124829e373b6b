package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weft/internal/llm/llmtest"
)

// contents is all that a user would look for after a restore.
func (h *home) contents() string {
	return h.ok("conversations", "export", "--events") + h.ok("cron", "--json") + h.ok("memory", "search", "dentist", "boiler", "--json") + h.ok("memory", "history") + h.read("workspace/a/file")
}

func livedIn(t *testing.T, word string) *home {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	h.pipe(word+"-secret-value", "secret", "set", "SERVICE_TOKEN")
	h.ok("-m", "My dentist is "+word)
	h.ok("memory", "add", "The boiler is "+word)
	h.ok("cron", "add", "--cron", "0 9 1 1 *", word)
	h.write("workspace/a/file", word)
	return h
}

func TestExportThenRestore(t *testing.T) {
	t.Parallel()
	from, to := livedIn(t, "new"), livedIn(t, "old")
	from.write("system.md", "My token is new-secret-value")
	if err := errors.Join(os.Symlink("./a/file", from.dir+"/workspace/near"), os.Symlink("/", from.dir+"/workspace/far")); err != nil {
		t.Fatal(err)
	}
	s, archive := from.serve(), filepath.Join(t.TempDir(), "b.tar.gz")
	contains(t, from.pipe("", "export", "-o", archive).stderr, "workspace/far is left out", "system.md holds a secret")
	contains(t, from.fails(1, "export", "-o", archive), "exists")
	contains(t, from.fails(1, "restore", archive, "--yes"), fmt.Sprint("process ", s.cmd.Process.Pid))
	if info, err := os.Stat(archive); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}

	before := to.contents()
	contains(t, to.fails(1, "restore", archive), "--yes")
	_, previous, _ := strings.Cut(strings.TrimSpace(to.ok("restore", archive, "--yes")), " home is ")
	if to.contents() != from.contents() || to.read("workspace/near") != "new" || to.holding("new-secret-value") != nil {
		t.Error("the restored home differs, or holds the secret")
	}
	contains(t, to.read(".env"), "old-secret-value")
	if kept := (&home{t: t, dir: previous, env: append(to.env, "WEFT_HOME="+previous)}); kept.contents() != before {
		t.Error("the previous home is not whole")
	}
	contains(t, to.ok("memory", "forget", "marzipan", "--yes"), "until you delete it: "+previous)

	from.env = append(from.env, "WEFT_PASSPHRASE=right")
	from.ok("export", "-o", archive+".age", "--encrypt", "--include-secrets")
	contains(t, to.fails(1, "restore", archive+".age", "--yes"), "passphrase")
	to.env = append(to.env, "WEFT_PASSPHRASE=wrong")
	contains(t, to.fails(1, "restore", archive+".age", "--yes"), "passphrase is wrong")
	to.env = append(to.env, "WEFT_PASSPHRASE=right")
	sealed, _ := os.ReadFile(archive + ".age")
	contains(t, to.fails(1, "restore", to.write("../cut", string(sealed[:1000])), "--yes"), "incomplete")
	to.write("data/weft.db", "damaged beyond opening, which is when people restore")
	to.ok("restore", archive+".age", "--yes")
	contains(t, to.read(".env")+to.read("system.md"), "'new-secret-value'", "is new-secret-value")
}

func TestAnExportHoldsNoSecretAndCanBeRestored(t *testing.T) {
	t.Parallel()
	from, to, archive := livedIn(t, "new"), newHome(t), filepath.Join(t.TempDir(), "b.tar.gz")
	from.ok("-m", "The key is said-before-it-was-saved")
	from.pipe("said-before-it-was-saved", "secret", "set", "LATER_TOKEN")
	from.write("memory/owner/MEMORY.md", "- typed new-secret-value\n")
	from.ok("memory", "add", "--to", "MEMORY.md", "more")
	from.write("skills/deploy/.env", "KEY=new-secret-value")
	from.ok("config", "set", "timezone", "Europe/Paris")
	from.pipe("Europe/Paris", "secret", "set", "TZ")
	from.write("data/export/weft.db", "left by a killed export")
	contains(t, from.pipe("", "export", "-o", archive).stderr, "history of a note holds a secret", "skills/deploy/.env is left out")
	if from.holding("left by a killed export") != nil {
		t.Error("the old copy of the store stayed")
	}
	contains(t, from.ok("conversations", "export"), "said-before-it-was-saved")

	contains(t, to.pipe("", "restore", archive, "--yes").stderr, "settings need correcting", "timezone")
	to.ok("config", "set", "timezone", "Europe/Paris")
	contains(t, to.ok("conversations", "export"), "My dentist is new", "The key is [secret LATER_TOKEN]")
	if leaks := append(to.holding("new-secret-value"), to.holding("said-before-it-was-saved")...); leaks != nil {
		t.Error("secrets in", leaks)
	}
	if beside, _ := filepath.Glob(to.dir + ".*"); beside != nil {
		t.Error("an empty home was kept", beside)
	}
}

func TestAnExportFollowsASpaceThatIsALink(t *testing.T) {
	t.Parallel()
	from, to, archive := newHome(t), newHome(t), filepath.Join(t.TempDir(), "b.tar.gz")
	if err := errors.Join(os.MkdirAll(from.dir+"/memory", 0o700), os.Symlink(t.TempDir(), from.dir+"/memory/owner")); err != nil {
		t.Fatal(err)
	}
	from.ok("memory", "add", "--to", "MEMORY.md", "Kept in a vault")
	from.ok("export", "-o", archive)
	to.ok("restore", archive, "--yes")
	contains(t, to.read("memory/owner/MEMORY.md"), "Kept in a vault")
}

func TestAnExportThatPacksVeryWellStaysWithinTheLimitOfARestore(t *testing.T) {
	t.Parallel()
	const size = 1<<30 + 1
	h, archive := newHome(t), filepath.Join(t.TempDir(), "b.tar.gz")
	if err := os.Truncate(h.write("workspace/disk.img", ""), size); err != nil {
		t.Fatal(err)
	}
	h.ok("export", "-o", archive)
	if info, err := os.Stat(archive); err != nil || info.Size()*200 < size {
		t.Error(info, err)
	}
}

func TestAnExportGoesPastAFileThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	locked := h.write("workspace/locked", "x")
	if err := os.Chmod(locked, 0); err != nil {
		t.Fatal(err)
	}
	if _, err := os.ReadFile(locked); err == nil {
		t.Skip("this user may read every file")
	}
	contains(t, h.pipe("", "export", "-o", "good").stderr, "workspace/locked is left out")
	contains(t, h.ok("restore", "good", "--yes"), "Restored")
}

func TestPurgeNamesTheHomesThatRestoresLeft(t *testing.T) {
	t.Parallel()
	h, program := livedIn(t, "old"), filepath.Join(t.TempDir(), filepath.Base(binary))
	h.ok("export", "-o", "good")
	_, previous, _ := strings.Cut(strings.TrimSpace(h.ok("restore", "good", "--yes")), " home is ")
	if err := os.Link(binary, program); err != nil {
		t.Fatal(err)
	}
	h.program = []string{program}
	contains(t, h.ok("uninstall", "--yes", "--purge"), "secrets, in "+previous+"\n")
}

// packed makes an archive whose files hold their Uname.
func packed(headers ...tar.Header) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	entries := tar.NewWriter(compressed)
	for _, header := range headers {
		content := header.Uname
		header.Size, header.Uname, header.Mode = max(header.Size, int64(len(content))), "", 0o755
		_ = entries.WriteHeader(&header) // an entry that lies about its size is the point
		_, _ = entries.Write([]byte(content))
	}
	_, _ = entries.Close(), compressed.Close()
	return out.String()
}

func TestRestoreRefusesABadArchiveAndChangesNothing(t *testing.T) {
	t.Parallel()
	h := livedIn(t, "old")
	h.ok("export", "-o", "good")
	good, before, mark := h.read("../good"), h.contents(), tar.Header{Name: "weft-backup", Uname: "1\n"}
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Linkname: to, Typeflag: tar.TypeSymlink}
	}
	for archive, want := range map[string]string{
		"plain text":                          "not an archive",
		good[:len(good)/2]:                    "incomplete",
		good[:len(good)-6] + "broken":         "checksum",
		packed(tar.Header{Name: "notes.txt"}): "not an archive",
		packed(mark):                          "no store",
		packed(mark, tar.Header{Name: "data/weft.db", Uname: "not SQLite at all"}):    "damaged",
		packed(mark, tar.Header{Name: "../escaped"}):                                  "leads out",
		packed(mark, link("workspace/l", "../.env")):                                  "leads out",
		packed(mark, link("workspace", ".")):                                          "leads out",
		packed(mark, link("workspace/a", "."), link("workspace/a/b", "..")):           "exists",
		packed(mark, tar.Header{Name: "f", Linkname: ".env", Typeflag: tar.TypeLink}): "not a file",
		packed(mark, tar.Header{Name: "huge", Size: 1 << 40}):                         "far more",
	} {
		contains(t, h.fails(1, "restore", h.write("../archive", archive), "--yes"), want, "was not changed")
	}
	if beside, _ := filepath.Glob(h.dir + ".*"); h.contents() != before || beside != nil {
		t.Error("something changed", beside)
	}
}

func TestARestoreThatIsKilledLeavesOneWholeHome(t *testing.T) {
	t.Parallel()
	h, other := livedIn(t, "old"), livedIn(t, "new")
	archives := map[string]string{}
	for name, from := range map[string]*home{"old": h, "new": other} {
		archives[name] = filepath.Join(t.TempDir(), name)
		from.ok("export", "-o", archives[name])
	}
	whole := map[string]string{h.contents(): "old", other.contents(): "new"}
	began := time.Now()
	h.ok("restore", archives["old"], "--yes")
	took, random, now, outcomes := time.Since(began), rand.New(rand.NewPCG(1, 2)), "old", map[bool]int{}
	for i := 0; i < 60 || len(outcomes) < 2 && i < 600; i++ {
		cmd := h.command("restore", archives[map[string]string{"old": "new", "new": "old"}[now]], "--yes")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(random.Int64N(int64(took * 3 / 2))))
		(&server{cmd: cmd}).kill()
		found, known := whole[h.contents()]
		if !known {
			t.Fatal("the home is neither the old nor the new")
		}
		outcomes[found == now]++
		now = found
	}
	if len(outcomes) < 2 {
		t.Error("the kills all fell on one side of the swap:", outcomes)
	}

	// Where two renames stand in for the swap, the next start finds the home between them.
	if err := os.Rename(h.dir, h.dir+".aside"); err != nil || whole[h.contents()] != now {
		t.Error(err)
	}
}

func TestRepairKeepsEveryRealSetting(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, scenes))
	settings := "{\n"
	for i := range 20 {
		settings += fmt.Sprintf("  \"retired%d\": %d,\n", i, i)
	}
	h.write("config.json", settings+"  // mine\n  \"maxSteps\": 7, \"memory\": {\"gone\": true, \"distil\": false}}")
	contains(t, h.pipe("", "-m", "hi").stderr, "retired19 is not a setting")
	contains(t, h.serve().get("/v1/settings"), `"maxToolIterations":7`)
	contains(t, h.ok("repair"), "- retired0: 0", "- memory.gone: true", ".bak")
	contains(t, h.read("config.json"), "// mine", "7", "distil")
	if r := h.pipe("", "doctor"); r.code != 0 || len(h.holding("retired19")) != 1 {
		t.Error(r, h.holding("retired19"))
	}
}
