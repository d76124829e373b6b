package migrate

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/store/sqlite"
	"example.com/weft/internal/text"
)

// maxFile bounds a file that is read whole.
const maxFile = 64 << 20

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// inFolder returns the path of a file, whose name may be in another letter case.
func inFolder(dir, name string) string {
	if exact := filepath.Join(dir, name); exists(exact) {
		return exact
	}
	entries, _ := os.ReadDir(dir) // then the file is missing too
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
		name = entries[i].Name()
	}
	return filepath.Join(dir, name)
}

// isHome refuses a folder that has none of the names.
func (r *run) isHome(names ...string) error {
	if slices.ContainsFunc(names, func(name string) bool { return exists(filepath.Join(r.root, name)) }) {
		return nil
	}
	return fmt.Errorf("%s is not a home of %s: it has none of %s", r.root, r.label, strings.Join(names, ", "))
}

// workspace finds a folder that the source's settings name. A home that was
// copied from elsewhere still names its old place, and has the folder within it.
func (r *run) workspace(named, usual string) string {
	slashed := strings.ReplaceAll(named, `\`, "/")
	for _, home := range []string{"/." + r.kind + "/", "/.clawdbot/", "/.moltbot/"} {
		if _, rest, ok := strings.Cut(slashed, home); ok && exists(filepath.Join(r.root, rest)) {
			return filepath.Join(r.root, rest)
		}
	}
	if dir, err := config.ExpandPath(named); named != "" && err == nil && exists(dir) {
		return dir
	}
	dir := filepath.Join(r.root, usual)
	if named != "" && !exists(dir) {
		r.skip(unread, named, "this workspace is missing; copy it to "+dir+" and import again")
	}
	return dir
}

// short names a file of the source, the same wherever the source is.
func (r *run) short(path string) string {
	if disk.Within(path, r.root) {
		path, _ = filepath.Rel(r.root, path) // it is within
	}
	return filepath.ToSlash(path)
}

// unreadable reports a file that is there and cannot be used.
func (r *run) unreadable(kind, path string, err error) {
	if _, missing := os.Lstat(path); err != nil && r.ok(nil) && !errors.Is(missing, fs.ErrNotExist) {
		r.skip(kind, r.short(path), err)
	}
}

// children lists the paths in a folder whose names match a pattern.
func (r *run) children(dir, pattern string) (paths []string) {
	entries, err := os.ReadDir(dir)
	r.unreadable(unread, dir, err)
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, strings.ToLower(entry.Name())); ok && entry.Name()[0] != '.' {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func (r *run) folders(dir string) []string {
	return slices.DeleteFunc(r.children(dir, "*"), func(path string) bool { info, err := os.Stat(path); return err != nil || !info.IsDir() })
}

// openPlain refuses what is no ordinary file, on which opening might wait for ever.
func openPlain(path string) (io.ReadCloser, error) {
	info, err := os.Stat(path)
	if err == nil {
		err = disk.Plain(info)
	}
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func readText(path string) (string, error) {
	file, err := openPlain(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return "", err
	} else if len(data) > maxFile {
		return "", fmt.Errorf("it is over %d MiB", maxFile>>20)
	} else if !utf8.Valid(data) && !bytes.HasPrefix(data, []byte("\xff\xfe")) && !bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return "", errors.New("it is not in UTF-8; save it so, and import again")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.Decode(data)), nil
}

// text returns a file's text, which is empty if it is missing or was skipped.
func (r *run) text(kind, path string) string {
	content, err := readText(path)
	r.unreadable(kind, path, err)
	return content
}

// decode reads a JSON file, and reports whether there was one to read.
func (r *run) decode(path string, into any) bool {
	content := r.text(unread, path)
	if strings.TrimSpace(content) == "" {
		return false
	}
	err := json.Unmarshal([]byte(content), into)
	r.unreadable(unread, path, err)
	return err == nil
}

// eachLine reads JSON Lines. A line that is no T is skipped.
func eachLine[T any](r *run, name string, file io.Reader, visit func(*T)) {
	lines := bufio.NewScanner(text.Reader(file))
	lines.Buffer(nil, maxConversation)
	for n := 1; lines.Scan() && r.ok(nil); n++ {
		var value T
		if line := bytes.TrimSpace(lines.Bytes()); len(line) == 0 {
			continue
		} else if err := json.Unmarshal(line, &value); err != nil {
			r.report.skip(Skipped{Kind: messages, Item: name, Line: n, Reason: "not a message in JSON: " + err.Error(), Count: 1})
			continue
		}
		visit(&value)
	}
	if err := lines.Err(); err != nil {
		r.skip(unread, name, fmt.Errorf("the rest cannot be read: %w", err))
	}
}

// eachFile opens the files in turn, and shows the progress.
func (r *run) eachFile(paths []string, read func(path string, file io.Reader)) {
	for i, path := range paths {
		file, err := openPlain(path)
		if r.unreadable(unread, path, err); err == nil {
			read(path, file)
			file.Close()
		}
		if r.progress(int64(i+1), int64(len(paths))); !r.ok(nil) {
			return
		}
	}
}

func copyOut(open func() (io.ReadCloser, error), to string) error {
	from, err := open()
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// A database is a private copy of one of the source's. SQLite cannot read a
// write-ahead log, which holds the latest data, without writing beside it.
type database struct {
	*sqlite.DB
	r    *run
	path string
}

// database returns nil for one that is missing or was skipped. A nil one has no tables.
func (r *run) database(path string) *database {
	if !exists(path) {
		return nil
	}
	db, err := r.snapshot(path)
	if r.unreadable(unread, path, err); err != nil {
		return nil
	}
	return &database{db, r, path}
}

func (r *run) snapshot(path string) (*sqlite.DB, error) {
	stamp := func() (s string) {
		for _, suffix := range []string{"", "-wal"} {
			if info, err := os.Stat(path + suffix); err == nil {
				s += fmt.Sprintln(info.Size(), info.ModTime())
			}
		}
		return s
	}
	for range 5 {
		dir, err := os.MkdirTemp(r.scratch, "")
		to, before := filepath.Join(dir, "copy"), stamp()
		for _, suffix := range []string{"", "-wal", "-journal"} {
			if err == nil && exists(path+suffix) {
				err = copyOut(func() (io.ReadCloser, error) { return openPlain(path + suffix) }, to+suffix)
			}
		}
		if stamp() != before {
			os.RemoveAll(dir)
			continue
		} else if err != nil {
			return nil, err
		}
		db, err := sqlite.Open(to, "trusted_schema(OFF)")
		if err != nil {
			return nil, err
		}
		if _, err = db.Exec("SELECT count(*) FROM sqlite_schema"); err != nil {
			return nil, errors.Join(err, db.Close())
		}
		return db, nil
	}
	return nil, fmt.Errorf("it keeps changing; stop %s and import again", r.label)
}

func (d *database) close() {
	if d != nil {
		d.Close()
	}
}

func (d *database) has(table, column string) (found bool) {
	return d != nil && d.QueryRow("SELECT count(*) FROM pragma_table_info(?) WHERE name = ?", table, column).Scan(&found) == nil && found
}

// each hands over the rows of a table, with the named columns as text. One that this version of the source lacks is empty.
func (d *database) each(table, columns, clause string, visit func(row map[string]string), args ...any) {
	names := slices.DeleteFunc(strings.Fields(columns), func(column string) bool { return !d.has(table, column) })
	if len(names) == 0 {
		return
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	d.r.unreadable(unread, d.path, d.Each(func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row := map[string]string{}
		for i, name := range names {
			row[name] = values[i].String
		}
		visit(row)
		return d.r.failure
	}, "SELECT "+strings.Join(names, ", ")+" FROM "+table+" "+clause, args...))
}
