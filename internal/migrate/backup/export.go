// Package backup writes a home into one archive, and puts one back.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"example.com/weft/internal/config"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
)

// An archive is a tar.gz of the home's own paths. It starts with a file of this name and content.
const markName, mark = "weft-backup", "1\n"

// secrets are the parts of a home that let their holder act as its owner.
var secrets = []string{".env", "data/whatsapp"}

// An Export says what to write.
type Export struct {
	Home   config.Home
	Log    *store.Store
	Memory *memory.Memory
	// Redact masks the secrets in settings, notes and the store. If it is nil, all secrets are included.
	Redact     func(string) string
	Passphrase string
	// Note is told of each thing that is left out or masked.
	Note func(string)
}

// Write makes the archive, whole or not at all, readable by its owner alone. It overwrites nothing.
func (e Export) Write(ctx context.Context, name string) (err error) {
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists; choose another name", name)
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".weft-export-")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	out, seal := io.Writer(file), func() error { return nil }
	if e.Passphrase != "" {
		recipient, err := age.NewScryptRecipient(e.Passphrase)
		if err != nil {
			return err
		}
		encrypted, err := age.Encrypt(file, recipient)
		if err != nil {
			return err
		}
		out, seal = encrypted, encrypted.Close
	}
	compressed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	p := &packer{Export: e, ctx: ctx, tar: tar.NewWriter(compressed)}
	if p.own, err = file.Stat(); err != nil {
		return err
	}
	if err := cmp.Or(p.all(), p.tar.Close(), compressed.Close(), p.pad(file, out), seal(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

type packer struct {
	Export
	ctx context.Context
	tar *tar.Writer
	// own is the archive itself, which may lie in the workspace.
	own fs.FileInfo
	// size is what the archive unpacks to.
	size int64
}

// pad lengthens an archive that packed so well that a restore would refuse it. Zeros after a tar's end mean nothing.
func (p *packer) pad(file *os.File, out io.Writer) error {
	info, err := file.Stat()
	if err != nil || p.size <= room(info.Size()) {
		return err
	}
	stored, _ := gzip.NewWriterLevel(out, gzip.NoCompression) // the level is valid
	_, err = stored.Write(make([]byte, p.size/maxRatio-info.Size()+1))
	return cmp.Or(err, stored.Close())
}

func (p *packer) all() error {
	if err := p.write(&tar.Header{Name: markName, Mode: 0o600, Size: int64(len(mark)), ModTime: time.Now()}, strings.NewReader(mark)); err != nil {
		return err
	}
	err := p.storeAndNotes()
	entries, listErr := os.ReadDir(string(p.Home))
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{"data", "memory", "logs", "shell", markName}, name) && !strings.HasPrefix(name, ".env") && !strings.HasSuffix(name, ".bak") {
			names = append(names, name)
		}
	}
	if p.Redact == nil {
		names = append(names, secrets...)
	}
	for _, name := range names {
		if err == nil {
			err = p.tree(filepath.Join(string(p.Home), name), name)
		}
	}
	return cmp.Or(err, listErr)
}

func (p *packer) storeAndNotes() error {
	// Exports take turns at one folder, so each removes the copy that a killed one left.
	dir := filepath.Join(p.Home.Data(), "export")
	lock, snapshot := flock.New(dir+".lock"), filepath.Join(dir, "weft.db")
	if _, err := lock.TryLockContext(p.ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	defer os.RemoveAll(dir)
	if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	// The store holds the notes' history, so no note changes between the two copies.
	err := p.Memory.Still(p.ctx, func() error {
		if err := p.Log.CopyTo(snapshot); err != nil {
			return err
		}
		return p.tree(p.Home.Memory(), "memory")
	})
	if err == nil && p.Redact != nil {
		err = p.mask(snapshot)
	}
	if err != nil {
		return err
	}
	return p.tree(snapshot, "data/weft.db")
}

// mask takes out of a copy of the store the secrets that were typed into a note, or said before they were saved as secrets.
func (p *packer) mask(snapshot string) error {
	log, err := store.Open(snapshot)
	if err != nil {
		return err
	}
	masked, err := log.RewriteAll(p.Redact)
	if masked {
		p.Note("a conversation or the history of a note holds a secret, which is masked in the archive")
	}
	return cmp.Or(err, log.Close())
}

// tree adds a file or a folder. If that is itself a link, it adds what the link leads to.
func (p *packer) tree(top, as string) error {
	top, err := filepath.EvalSymlinks(top)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		name := path.Join(as, filepath.ToSlash(strings.TrimPrefix(file, top)))
		if err == nil {
			err = p.add(file, name, entry)
		}
		if errors.Is(err, fs.ErrNotExist) { // it went meanwhile
			err = nil
		}
		if errors.Is(err, fs.ErrPermission) && strings.HasPrefix(name, "workspace/") { // as a container leaves them
			p.Note(name + " is left out: you may not read it")
			err = nil
		}
		return cmp.Or(err, p.ctx.Err())
	})
}

func (p *packer) add(file, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil || os.SameFile(info, p.own) {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Size: info.Size()}
	target, _ := os.Readlink(file)
	if short := strings.TrimSuffix(strings.TrimPrefix(target, "./"), "/"); short == path.Clean(target) {
		target = short
	}
	switch {
	case info.IsDir():
		header.Typeflag, header.Size = tar.TypeDir, 0
		return p.tar.WriteHeader(header)
	case target != "" && path.Dir(name) == "memory": // a space that is kept elsewhere, as in a vault
		if _, err := os.Stat(file); err != nil {
			p.Note(name + " is left out: it is a link to a folder that cannot be reached")
			return nil
		}
		return p.tree(file, name)
	case p.Redact != nil && path.Base(name) == ".env" && !strings.HasPrefix(name, "workspace/"):
		p.Note(name + " is left out: it may hold secrets")
		return nil
	case target != "" && staysInside(name, filepath.ToSlash(target)):
		header.Typeflag, header.Size, header.Linkname = tar.TypeSymlink, 0, filepath.ToSlash(target)
		return p.tar.WriteHeader(header)
	case !info.Mode().IsRegular():
		p.Note(name + " is left out: it is a link that leads elsewhere, or not a file")
		return nil
	}
	if p.Redact != nil && (name == "config.json" || name == "system.md" || strings.HasPrefix(name, "memory/") && strings.HasSuffix(name, ".md")) {
		data, err := os.ReadFile(file)
		masked := p.Redact(string(data))
		if header.Size = int64(len(masked)); masked != string(data) {
			p.Note(name + " holds a secret, which is masked in the archive")
		}
		if err != nil {
			return err
		}
		return p.write(header, strings.NewReader(masked))
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	if info, err = content.Stat(); err != nil { // it may have been replaced meanwhile
		return err
	}
	header.Size = info.Size()
	return p.write(header, content)
}

func (p *packer) write(header *tar.Header, content io.Reader) error {
	p.size += header.Size
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(p.tar, content, header.Size); err != nil {
		return fmt.Errorf("%s: %w; if it was being changed, try again", header.Name, err)
	}
	return nil
}

// staysInside reports whether a link and its target lie in the same top folder of the home, and that is not Weft's data.
func staysInside(name, target string) bool {
	top, rest, nested := strings.Cut(name, "/")
	return nested && top != "data" && !path.IsAbs(target) && path.Clean(target) == target && filepath.IsLocal(path.Join(path.Dir(rest), target))
}
