// Package update replaces Weft's own program with a release's.
package update

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/weft/internal/sandbox"
	"example.com/weft/internal/text"
)

const (
	sumsName = "checksums.txt"
	maxSize  = 256 << 20
)

// A Source is a release: the path or URL of an archive, or of the folder that holds one for each system.
type Source struct {
	From string
	// SHA256 is the archive's. If it is empty, checksums.txt beside the archive gives it.
	SHA256 string
	Client func(endpoint string) *http.Client
}

func (s Source) read(ctx context.Context, place string) ([]byte, error) {
	address, err := url.Parse(place)
	if err != nil || address.Host == "" {
		file, err := os.Open(place)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readAll(file)
	}
	if host := address.Hostname(); address.Scheme != "https" && host != "127.0.0.1" && host != "localhost" && s.SHA256 == "" {
		return nil, errors.New("over plain HTTP the checksum could be forged too; use https, or give --sha256")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return nil, err
	}
	response, err := s.Client(place).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", place, response.Status)
	}
	return readAll(response.Body)
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(data) > maxSize {
		return nil, errors.New("it is larger than any release")
	}
	return data, err
}

// locate finds the archive for this system, and the checksum that it must have.
func (s Source) locate(ctx context.Context) (archive, sum string, err error) {
	if info, err := os.Stat(s.From); err == nil && info.IsDir() && s.SHA256 != "" {
		return "", "", errors.New("--sha256 is the checksum of one archive, so name that archive with --from, not its folder")
	} else if s.SHA256 != "" {
		return s.From, s.SHA256, nil
	}
	dir, name := strings.TrimRight(filepath.ToSlash(s.From), "/")+"/", ""
	if strings.HasSuffix(s.From, ".tar.gz") || strings.HasSuffix(s.From, ".zip") {
		dir, name = path.Split(filepath.ToSlash(s.From))
	}
	sums, err := s.read(ctx, dir+sumsName)
	if err != nil {
		return "", "", fmt.Errorf("nothing to verify it against: %w. Put the release's %s beside it, or give --sha256", err, sumsName)
	}
	for line := range strings.Lines(text.Decode(sums)) {
		sum, listed, _ := strings.Cut(line, " ")
		listed = strings.Trim(listed, "* \r\n")
		ours := strings.HasPrefix(listed, "weft_") && strings.Contains(listed, "_"+runtime.GOOS+"_"+runtime.GOARCH+".")
		if listed == name || name == "" && ours && listed == path.Base(listed) {
			return dir + listed, sum, nil
		}
	}
	return "", "", fmt.Errorf("%s lists no such archive for %s on %s", dir+sumsName, runtime.GOOS, runtime.GOARCH)
}

// Program returns the release's program, once its archive has been verified.
func (s Source) Program(ctx context.Context) ([]byte, error) {
	archive, want, err := s.locate(ctx)
	if err != nil {
		return nil, err
	}
	data, err := s.read(ctx, archive)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); !strings.EqualFold(got, want) {
		return nil, fmt.Errorf("%s has the checksum %s, not %s", archive, got, want)
	}
	if zipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		program, err := zipped.Open("weft.exe")
		if err != nil {
			return nil, err
		}
		return readAll(program)
	}
	content, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not a release's archive", archive)
	}
	for entries := tar.NewReader(content); ; {
		header, err := entries.Next()
		if err != nil {
			return nil, fmt.Errorf("%s holds no weft: %w", archive, err)
		}
		if path.Clean(header.Name) == "weft" {
			return readAll(entries)
		}
	}
}

// Install puts a program in the place of the one at path, in one step, once
// it has been seen to run here. It returns what the program says of its version.
func Install(ctx context.Context, program []byte, at string) (version string, err error) {
	fresh, err := os.CreateTemp(filepath.Dir(at), ".weft-*.exe")
	if err != nil {
		return "", fmt.Errorf("%w; run this as the user who installed Weft", err)
	}
	defer os.Remove(fresh.Name())
	_, err = fresh.Write(program)
	if err = cmp.Or(err, fresh.Chmod(0o755), fresh.Sync(), fresh.Close()); err != nil {
		return "", err
	}
	var said strings.Builder
	if code, err := sandbox.Run(ctx, sandbox.Command{Args: []string{fresh.Name(), "version"}, Stdout: &said}); code != 0 || err != nil || !strings.HasPrefix(said.String(), "weft version ") {
		return "", errors.Join(errors.New("the new program does not run on this machine"), err)
	}
	if runtime.GOOS == "windows" { // a running program can be moved there, but not replaced
		if err := os.Rename(at, at+".old"); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(said.String()), os.Rename(fresh.Name(), at)
}
