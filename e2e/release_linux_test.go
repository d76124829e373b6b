package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

func need(t *testing.T, programs ...string) {
	for _, program := range programs {
		_, err := exec.LookPath(program)
		testenv.Need(t, err == nil, "this needs "+program)
	}
}

// shell runs a script at the top of the repository, with OUT naming a folder.
func shell(t *testing.T, out, script string) {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = "..", append(os.Environ(), "OUT="+out, "CGO_ENABLED=0")
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
}

// running has the home use another copy of Weft.
func (h *home) running(program ...string) *home {
	h.program = program
	return h
}

func remembers(t *testing.T, program ...string) {
	t.Helper()
	h := newHome(t).use(llmtest.Chat(t, scenes)).running(program...)
	h.ok("-m", "My dentist is Dr Okonkwo")
	contains(t, h.ok("-m", "Who is my dentist?"), "I recall that.")
}

func TestAReleaseInstallsUpdatesAndUninstalls(t *testing.T) {
	testenv.Need(t, os.Getenv("CI") == "true", "this builds a release for two systems, which takes minutes; set CI=true")
	need(t, "dpkg-deb", "qemu-aarch64", "shasum", "git")
	out := t.TempDir()
	shell(t, out, `TRIM= VERSION=v9.8.7 PROGRAMS=weft TARGETS="linux/amd64 linux/arm64" scripts/release $OUT/dist
		dpkg-deb -x $OUT/dist/weft_9.8.7_`+runtime.GOARCH+`.deb $OUT/deb
		mkdir $OUT/arm $OUT/bin && tar xzf $OUT/dist/weft_9.8.7_linux_arm64.tar.gz -C $OUT/arm
		cp `+binary+` $OUT/bin/weft`)
	remembers(t, out+"/deb/usr/bin/weft")
	remembers(t, "qemu-aarch64", out+"/arm/weft")

	site := httptest.NewServer(http.FileServer(http.Dir(out + "/dist")))
	defer site.Close()
	h := newHome(t).running(out + "/bin/weft")
	h.start("--self")
	archive := out + "/dist/weft_9.8.7_linux_" + runtime.GOARCH + ".tar.gz"
	contains(t, h.fails(1, "update", "--from", archive, "--sha256", strings.Repeat("0", 64)), "checksum", "not changed")
	contains(t, h.fails(1, "update", "--from", h.write("../lone.tar.gz", "x")), "nothing to verify")
	lacks(t, h.ok("version"), "9.8.7")
	contains(t, h.ok("update", "--from", site.URL), "v9.8.7", "running on")
	contains(t, h.ok("status"), "v9.8.7")

	h.ok("memory", "add", "keep me")
	h.ok("uninstall", "--yes")
	if _, err := os.Stat(h.program[0]); err == nil || h.holding("keep me") == nil {
		t.Error("the program stayed, or the home went")
	}
	h.write("unrelated.txt", "not Weft's")
	h.running(out+"/deb/usr/bin/weft").ok("uninstall", "--yes", "--purge")
	if left, _ := filepath.Glob(h.dir + "/*"); len(left) != 1 {
		t.Error(left)
	}
}

func TestACloneInstalls(t *testing.T) {
	need(t, "git")
	if _, err := os.Stat("../.git"); err != nil {
		t.Skip("this is not a git checkout")
	}
	out := t.TempDir()
	shell(t, out, `git -c safe.directory='*' clone -q "file://$PWD" $OUT/src && cd $OUT/src && GOBIN=$OUT/bin go install ./cmd/weft && rm -rf $OUT/src`)
	remembers(t, out+"/bin/weft")
}
