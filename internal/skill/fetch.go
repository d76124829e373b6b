package skill

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
)

// Fetch copies the skills at source aside, running nothing of theirs: all, or
// those named in only. Source is a folder, a SKILL.md, a zip or tar archive,
// the address of an archive, or a git address with an optional #REF. The offers
// can be accepted until discard is called.
func (l *Library) Fetch(ctx context.Context, source string, only []string, client func(address string) *http.Client) (offers []Offer, discard func(), err error) {
	if err := os.MkdirAll(l.Home.Skills(), 0o700); err != nil {
		return nil, nil, err
	}
	work, err := os.MkdirTemp(l.Home.Skills(), ".fetch-")
	if err != nil {
		return nil, nil, err
	}
	discard = func() { os.RemoveAll(work) }
	dir, name := filepath.Join(work, "tree"), path.Base(filepath.ToSlash(source))
	extension := strings.ToLower(path.Ext(name))
	address, _ := url.Parse(source)
	web := address != nil && (address.Scheme == "https" || address.Scheme == "http")
	switch {
	case web && slices.Contains(strings.Fields(".zip .skill .tar .gz .tgz"), strings.ToLower(path.Ext(address.Path))):
		archive := filepath.Join(work, "archive")
		if err = download(ctx, client(source), source, archive); err == nil {
			err = extract(archive, dir)
		}
	case strings.Contains(source, "://") || strings.HasPrefix(source, "git@"):
		var below string
		below, err = clone(ctx, source, work, dir)
		dir = filepath.Join(dir, filepath.FromSlash(path.Clean("/"+below)))
	default:
		var info fs.FileInfo
		if source, err = config.ExpandPath(source); err == nil {
			info, err = os.Stat(source)
		}
		switch {
		case err != nil:
		case info.IsDir():
			dir, name, extension = source, filepath.Base(source), ""
		case strings.EqualFold(info.Name(), mainFile):
			dir, name, extension = filepath.Dir(source), filepath.Base(filepath.Dir(source)), ""
		default:
			err = extract(source, dir)
		}
	}
	if address != nil && address.User != nil && web { // it may hold a token
		address.User = nil
		source = address.String()
	}
	if err == nil {
		name = strings.TrimSuffix(name[:len(name)-len(extension)], ".tar")
		offers, err = l.stage(filepath.Join(work, "staged"), os.DirFS(dir), source, name, only)
	}
	if err != nil {
		discard()
		return nil, nil, err
	}
	return offers, discard, nil
}

func download(ctx context.Context, client *http.Client, address, to string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	root, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer root.Close()
	return newAllowance().save(root, filepath.Base(to), 0, response.Body)
}

// gitAddress reads ADDRESS#REF, and the address of a folder's page on GitHub.
func gitAddress(source string) (address, ref, below string) {
	address, ref, _ = strings.Cut(source, "#")
	if parts := strings.Split(address, "/"); len(parts) > 6 && parts[2] == "github.com" && (parts[5] == "tree" || parts[5] == "blob") {
		return strings.Join(parts[:5], "/"), parts[6], strings.TrimSuffix(strings.Join(parts[7:], "/"), mainFile)
	}
	return address, ref, ""
}

// clone never checks the repository out, so none of its hooks, links or submodules come into play.
func clone(ctx context.Context, source, work, dir string) (below string, err error) {
	address, ref, below := gitAddress(source)
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "GIT_LFS_SKIP_SMUDGE=1"}
	for _, name := range strings.Fields("SSH_AUTH_SOCK HTTPS_PROXY https_proxy NO_PROXY no_proxy SSL_CERT_FILE") {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, args := range [][]string{
		{"git", "init", "--quiet", "--bare", "--template=", "repository"},
		{"git", "--git-dir=repository", "fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", address, cmp.Or(ref, "HEAD")},
		{"git", "--git-dir=repository", "archive", "--output=archive", "--format=tar", "FETCH_HEAD", "--", cmp.Or(below, ".")},
	} {
		var complaint strings.Builder
		if code, err := sandbox.Run(ctx, sandbox.Command{Args: args, Dir: work, Env: env, Stderr: &complaint}); err != nil {
			return "", err
		} else if code != 0 {
			return "", fmt.Errorf("git: %s", text.Line(complaint.String(), 500))
		}
	}
	return below, extract(filepath.Join(work, "archive"), dir)
}

// extract unpacks the plain files of a zip or a tar, whatever its name says.
func extract(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	room := newAllowance()
	save := func(name string, mode fs.FileMode, content io.Reader) error {
		if name = path.Clean(strings.ReplaceAll(name, `\`, "/")); !filepath.IsLocal(name) {
			return fmt.Errorf("it has a file that would land outside its folder, %q", name)
		}
		return room.save(root, name, mode, content)
	}
	buffered := bufio.NewReader(file)
	switch magic, _ := buffered.Peek(2); string(magic) {
	case "PK":
		err = unzip(archive, save)
	case "\x1f\x8b":
		var plain io.Reader
		if plain, err = gzip.NewReader(buffered); err == nil {
			err = untar(io.LimitReader(plain, 2*maxBytes), save)
		}
	default:
		err = untar(buffered, save)
	}
	if err != nil {
		return fmt.Errorf("that cannot be read as a zip or tar archive: %w", err)
	}
	return nil
}

type saver func(name string, mode fs.FileMode, content io.Reader) error

func unzip(archive string, save saver) error {
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer reader.Close()
	for _, entry := range reader.File {
		if !entry.Mode().IsRegular() || strings.HasSuffix(entry.Name, `\`) {
			continue
		}
		content, err := entry.Open()
		if err == nil {
			err = errors.Join(save(entry.Name, entry.Mode(), content), content.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func untar(from io.Reader, save saver) error {
	for reader := tar.NewReader(from); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = save(header.Name, header.FileInfo().Mode(), reader)
		}
		if err != nil {
			return err
		}
	}
}
