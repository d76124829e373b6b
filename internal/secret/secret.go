// Package secret keeps the owner's keys in .env, and out of everything else.
package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/joho/godotenv"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/text"
)

// Env is the process's environment laid over the home's .env. What .env holds
// never enters the process's own environment, so no child can inherit it.
type Env struct {
	home config.Home
	now  atomic.Pointer[edition]
}

// An edition is .env as it was last read.
type edition struct {
	file     map[string]string
	replacer *strings.Replacer
}

// Load reads the home's .env, which may be missing.
func Load(home config.Home) (*Env, error) {
	e := &Env{home: home}
	return e, e.Reload()
}

// Reload reads .env again. If it is broken, the secrets stay as they were.
func (e *Env) Reload() error {
	data, err := os.ReadFile(e.home.Env())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	values, err := parse(e.home, text.Decode(data))
	if err == nil {
		e.now.Store(&edition{values, known(values)})
	}
	return err
}

// Get returns a variable from the environment, else from .env.
func (e *Env) Get(name string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return e.now.Load().file[name]
}

// Names lists the variables in .env.
func (e *Env) Names() []string { return slices.Sorted(maps.Keys(e.now.Load().file)) }

// parse names the line of a fault itself, as the library's errors quote the
// secrets around it.
func parse(home config.Home, content string) (map[string]string, error) {
	values, err := read(content)
	if err == nil {
		return values, nil
	}
	lines := strings.Split(content, "\n")
	bad := slices.IndexFunc(lines, func(line string) bool { _, err := read(line); return err != nil })
	return nil, fmt.Errorf("%s: line %d is not NAME=value. Correct the file and try again; it was not changed", home.Env(), bad+1)
}

func read(content string) (map[string]string, error) {
	values, err := godotenv.Unmarshal(content + "\n")
	for name := range values {
		if !validName(name) {
			return nil, errors.New("bad name")
		}
	}
	return values, err
}

func validName(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// Set stores a secret in .env, leaving its other lines as they are.
func Set(home config.Home, name, value string) error {
	if !validName(name) {
		return errors.New("a secret's name is made of letters, digits and underscores, such as ANTHROPIC_API_KEY; its value comes from standard input")
	}
	if value == "" {
		return errors.New("the value is empty; nothing was saved")
	}
	return edit(home, name, value)
}

// Remove deletes a secret from .env.
func Remove(home config.Home, name string) error { return edit(home, name, "") }

func edit(home config.Home, name, value string) error {
	err := disk.Update(home.Env(), home.EditLock(), func(data []byte) ([]byte, error) {
		content := text.Decode(data)
		want, err := parse(home, content)
		if err != nil {
			return nil, err
		}
		if _, ok := want[name]; !ok && value == "" {
			return nil, fmt.Errorf("no secret is named %s; `weft secret list` shows the names", name)
		}
		delete(want, name)
		var kept strings.Builder
		for line := range strings.Lines(content) {
			values, _ := read(line)
			if _, defines := values[name]; !defines {
				kept.WriteString(strings.TrimRight(line, "\r\n") + "\n")
			}
		}
		if value != "" {
			want[name] = value
		}
		for _, line := range spellings(name, value) {
			if got, err := read(kept.String() + line); err == nil && maps.Equal(got, want) {
				return []byte(kept.String() + line), nil
			}
		}
		return nil, fmt.Errorf("%s cannot be written so that it reads back the same; edit %s by hand", name, home.Env())
	})
	if err != nil {
		return err
	}
	return os.Chmod(home.Env(), 0o600)
}

// spellings lists the ways to write a variable, plainest first. Single quotes
// keep a $ from being read as another variable.
func spellings(name, value string) []string {
	if value == "" {
		return []string{""}
	}
	escaped, _ := godotenv.Marshal(map[string]string{name: value}) // never fails
	if strings.ContainsAny(value, "\r\n") {
		return []string{escaped + "\n"}
	}
	return []string{name + "='" + value + "'\n", escaped + "\n", name + "=" + value + "\n"}
}
