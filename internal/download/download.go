// Package download fetches large files whose checksums are known.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A File is one thing to fetch.
type File struct {
	URL  string
	Path string
	Size int64
	// SHA256 is in lower-case hex.
	SHA256 string
}

// ErrChecksum says that a file is not the expected one.
var ErrChecksum = errors.New("its checksum is not the expected one")

// patience is how long a server may stay silent.
var patience = time.Minute

// Present reports whether a file of the right size is in place.
func (f File) Present() bool {
	info, err := os.Stat(f.Path)
	return err == nil && info.Size() == f.Size
}

// Verify reads the file in place, and returns ErrChecksum if it differs.
func (f File) Verify() error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != f.SHA256 {
		return ErrChecksum
	}
	return nil
}

// Fetch puts in place each file that is not Present. A file appears whole and
// checked, or not at all; an interrupted one goes on where it stopped. Callers
// that want the same file take turns, also across processes. progress, if not
// nil, gets the bytes of all the files together.
func Fetch(ctx context.Context, client *http.Client, files []File, progress func(done, total int64)) error {
	var before, total int64
	for _, f := range files {
		total += f.Size
	}
	report := func(done int64) {
		if progress != nil {
			progress(before+done, total)
		}
	}
	for _, f := range files {
		if err := f.fetch(ctx, client, report); err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fmt.Errorf("%s could not be downloaded: %w", filepath.Base(f.Path), err)
		}
		report(f.Size)
		before += f.Size
	}
	return nil
}

func (f File) fetch(ctx context.Context, client *http.Client, report func(int64)) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	lock := flock.New(f.Path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil || f.Present() {
		return err
	}
	part := f
	part.Path += ".part"
	for {
		resumed, err := part.complete(ctx, client, report)
		if err != nil {
			return err
		}
		if err = part.Verify(); err == nil {
			return os.Rename(part.Path, f.Path)
		}
		// What an earlier run left may be at fault, so a resumed file gets one fresh start.
		if removeErr := os.Remove(part.Path); removeErr != nil || !resumed {
			return errors.Join(err, removeErr)
		}
	}
}

// complete adds the missing bytes to the file, and says whether it kept any earlier ones.
func (f File) complete(ctx context.Context, client *http.Client, report func(int64)) (resumed bool, err error) {
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()
	have, err := file.Seek(0, io.SeekEnd)
	if err != nil || have >= f.Size {
		return have > 0, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing arrived for %s", patience)) })
	defer stall.Stop()
	resp, err := get(ctx, client, f.URL, have)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK { // the server ignored the range
		have = 0
	}
	resumed = have > 0
	body, buffer := io.LimitReader(resp.Body, f.Size-have), make([]byte, 256<<10)
	for {
		n, readErr := body.Read(buffer)
		if _, err := file.WriteAt(buffer[:n], have); err != nil {
			return resumed, err
		}
		have += int64(n)
		report(have)
		stall.Reset(patience)
		if errors.Is(readErr, io.EOF) {
			return resumed, file.Sync()
		} else if readErr != nil {
			return resumed, readErr
		}
	}
}

func get(ctx context.Context, client *http.Client, address string, from int64) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("its address is not valid")
	}
	req.Header.Set("User-Agent", "weft")
	if from > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	resp, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err // the URL may hold a password or a signature
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		resp.Body.Close()
		return nil, fmt.Errorf("%s answered %s", req.URL.Host, resp.Status)
	}
	return resp, nil
}
