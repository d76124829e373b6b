//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/weft/internal/testenv"
)

// A yard is a workspace with something hidden in it, and a folder outside it.
type yard struct {
	t                     testing.TB
	work, hidden, outside string
	rules                 *Rules
}

func newYard(t testing.TB) *yard {
	_, err := Check()
	testenv.Need(t, err == nil, "this needs a kernel with Landlock")
	_, err = exec.LookPath("python3")
	testenv.Need(t, err == nil, "this needs python3")
	y := &yard{t: t, work: t.TempDir(), outside: t.TempDir()}
	y.hidden = filepath.Join(y.outside, "deep", "home")
	y.rules = &Rules{Write: []string{y.work}, Hidden: []string{y.hidden}, Private: filepath.Join(y.hidden, "shell")}
	for _, dir := range []string{y.hidden, y.outside} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "file"), []byte("canary"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return y
}

func (y *yard) run(rules *Rules, script string) (bool, string) {
	y.t.Helper()
	ctx, cancel := context.WithTimeout(y.t.Context(), time.Minute)
	defer cancel()
	var output bytes.Buffer
	env := []string{"OUT=" + y.outside, "HIDDEN=" + y.hidden}
	code, err := Run(ctx, Command{Args: Shell(script), Dir: y.work, Env: env, Stdout: &output, Stderr: &output, Rules: rules})
	return code == 0 && err == nil, fmt.Sprint(&output, err)
}

// bars checks that each script fails confined, and only because of that.
func (y *yard) bars(scripts ...string) {
	y.t.Helper()
	for _, script := range scripts {
		if ok, output := y.run(y.rules, script); ok {
			y.t.Errorf("not stopped: %s\n%s", script, output)
		} else if ok, output := y.run(nil, script); !ok {
			y.t.Errorf("fails without the sandbox too: %s\n%s", script, output)
		}
	}
}

func (y *yard) lets(scripts ...string) {
	y.t.Helper()
	for _, script := range scripts {
		if ok, output := y.run(y.rules, script); !ok {
			y.t.Errorf("stopped: %s\n%s", script, output)
		}
	}
}

// kernels runs a test as on this kernel, and as on those of Ubuntu 24.04 and Debian 12.
func kernels(t *testing.T, test func(*testing.T)) {
	real := landlockABI
	defer func() { landlockABI = real; noNamespaces.Store(false) }()
	for _, abi := range []int{real(), 4, 2} {
		landlockABI = func() int { return min(abi, real()) }
		noNamespaces.Store(abi != real())
		t.Run(fmt.Sprint("abi=", abi), test)
	}
}

func python(code string) string { return `python3 -S -c 'import os, socket; ` + code + `'` }

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	kernels(t, func(t *testing.T) {
		y := newYard(t)
		y.bars(`cat $OUT/file`, `ls $OUT`, `echo >$OUT/new`, `ln -sf $OUT/file link && cat link`, `ln $OUT/file hard`, `cat /proc/$PPID/environ`,
			`cat /proc/$PPID/root/$OUT/file`, `chmod 640 $OUT/file`, `chmod 600 link`, `touch -c -d 2001-01-01 $OUT/file`, `rm $OUT/new`)
		y.rules.Read = []string{y.outside}
		y.lets(`cat $OUT/file`)
		y.bars(`cat $HIDDEN/file`, `echo >>$OUT/file`, python(`os.fchmod(os.open(os.environ["OUT"]+"/file", os.O_RDONLY), 0o644)`),
			python(`os.truncate(os.environ["OUT"]+"/file", 2)`), python(`os.open(os.environ["OUT"]+"/file", os.O_RDONLY|os.O_TRUNC)`))
	})
}

func TestHiddenFolderInsideTheWorkspace(t *testing.T) {
	kernels(t, func(t *testing.T) {
		y := newYard(t)
		y.work, y.rules.Write = y.outside, []string{y.outside}
		y.lets(`cat file && echo more >>file && ls`, `echo x >$HOME/x && chmod 600 $HOME/x && echo x >$TMPDIR/x`)
		if !noNamespaces.Load() {
			y.lets(`echo new >new && chmod +x new`, `test "$(ls $HIDDEN)" = shell`)
		}
		y.bars(`cat deep/home/file`, `grep -r canary deep`, `chmod 640 $HIDDEN/file`, `ln -sf $HIDDEN/file $TMPDIR/link; chmod 600 $TMPDIR/link || chmod 600 $HIDDEN/file`,
			`echo >$HIDDEN/new`, `mv deep moved && mv moved deep`, `mv deep/home deep/moved && mv deep/moved deep/home`)
	})
}

func TestOrdinaryWorkInside(t *testing.T) {
	kernels(t, func(t *testing.T) {
		newYard(t).lets(
			`echo 'echo hi' >s && chmod +x s && ./s && test -x s`,
			`touch -d 2001-01-01 old && cp -p old copy && test $(date -r copy +%Y) = 2001`,
			`mkdir -p a/b && ln -s nowhere a/link && echo x >a/b/c && tar cf a.tar a && rm -r a && tar xf a.tar && mv a/b/c a/`,
			`timeout 0.01 sleep 5; test $? = 124`, `sleep 9 & kill $!`, `setsid -w true`, `cat <(echo x) /dev/stdin <<<y >/dev/stderr`,
			python(`s=socket.create_server(("127.0.0.1",0)); c=socket.create_connection(s.getsockname()); c.send(b"x"); assert s.accept()[0].recv(1)==b"x"`),
			python(`s=socket.socket(socket.AF_UNIX); s.bind("sock"); s.listen(); socket.socket(socket.AF_UNIX).connect("sock")`),
		)
	})
}

func TestOnlyTheProxyIsReached(t *testing.T) {
	kernels(t, func(t *testing.T) {
		y := newYard(t)
		listen := func(network, address string) net.Addr {
			l, err := net.Listen(network, address)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { l.Close() })
			return l.Addr()
		}
		proxy, other := listen("tcp", "127.0.0.1:0").(*net.TCPAddr), listen("tcp", "127.0.0.1:0").(*net.TCPAddr)
		file, abstract := listen("unix", filepath.Join(y.outside, "s")), listen("unix", "@"+y.work)
		y.rules.Proxy = proxy.AddrPort()
		y.lets(fmt.Sprintf(`echo >/dev/tcp/127.0.0.1/%d`, proxy.Port))
		y.bars(
			fmt.Sprintf(`echo >/dev/tcp/127.0.0.1/%d`, other.Port),
			python(fmt.Sprintf(`socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", %d))`, other.Port)),
			python(`socket.socket(type=socket.SOCK_DGRAM)`), python(`socket.socketpair(type=socket.SOCK_DGRAM)`), python(`socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)`),
			python(fmt.Sprintf(`socket.socket(socket.AF_UNIX).connect("%s")`, file)),
			fmt.Sprintf("ln -sf %s link; ", file)+python(`socket.socket(socket.AF_UNIX).connect("link")`),
			python(fmt.Sprintf(`socket.socket(socket.AF_UNIX).connect("\0%s")`, abstract.String()[1:])),
			python(`socket.socket().listen()`), `kill -0 $PPID`,
		)
	})
}

// alive counts the processes whose command line holds a mark.
func alive(mark string) (count int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, name := range lines {
		if line, _ := os.ReadFile(name); bytes.HasPrefix(line, []byte("sleep\x00"+mark)) {
			count++
		}
	}
	return count
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatal("still waiting until", what)
		}
	}
}

const scatter = `sleep %[1]s & setsid sleep %[1]s & (set -m; sleep %[1]s &); `

func TestNothingOutlivesItsCommand(t *testing.T) {
	mark := fmt.Sprintf("600.%d", os.Getpid())
	newYard(t).lets(fmt.Sprintf(scatter, mark) + "sleep 0.1")
	await(t, "the processes are gone", func() bool { return alive(mark) == 0 })
}

func TestNothingOutlivesWeft(t *testing.T) {
	if mark := os.Getenv("MARK"); mark != "" {
		newYard(t).lets(fmt.Sprintf(scatter, mark) + "wait")
		return
	}
	newYard(t)
	mark := fmt.Sprintf("601.%d", os.Getpid())
	weft := exec.Command(os.Args[0], "-test.run=NothingOutlivesWeft")
	weft.Env = append(os.Environ(), "MARK="+mark, "TMPDIR="+t.TempDir())
	if err := weft.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, "the processes run", func() bool { return alive(mark) == 3 })
	_, _ = weft.Process.Kill(), weft.Wait()
	await(t, "the processes are gone", func() bool { return alive(mark) == 0 })
}

func TestTooManyProcessesEndTheCommand(t *testing.T) {
	y := newYard(t)
	if _, output := y.run(y.rules, `for i in $(seq 700); do sleep 30 & done; wait`); !strings.Contains(output, "more than 512 processes") {
		t.Error(output)
	}
}

// TestAsAnOrdinaryUser runs the tests above again without root.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	y := newYard(t)
	y.bars(`cat /etc/shadow >/dev/null`)
	dir, err := os.MkdirTemp("", "weft")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	y.run(nil, fmt.Sprintf("cp %s %s/test && chmod 777 %[2]s", os.Args[0], dir))
	again := exec.Command(dir+"/test", "-test.skip=TooMany")
	again.Dir, again.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir, "CI=" + os.Getenv("CI")}
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
