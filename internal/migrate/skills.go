package migrate

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"example.com/weft/internal/config"
	"example.com/weft/internal/skill"
)

// skillsIn installs the skills below a folder. Stock, which may be nil, tells those that came with the source.
func (r *run) skillsIn(dir string, stock func(dir string) bool) {
	var walk func(dir string, depth int)
	walk = func(dir string, depth int) {
		for _, folder := range r.folders(dir) {
			switch has := exists(inFolder(folder, "SKILL.md")); {
			case has && stock != nil && stock(folder):
				r.skip(skills, "", "skills that came with "+r.label+" and were never changed")
			case has:
				r.skill(folder)
			case depth < 3 && filepath.Base(folder) != "node_modules":
				walk(folder, depth+1)
			}
		}
	}
	walk(dir, 0)
}

func (r *run) skill(dir string) {
	name, mark := r.short(dir), ledgerKey(r.kind, skills, r.short(dir))
	if r.recorded(mark) != "" || !r.ok(nil) {
		r.count(skills, false)
		return
	}
	library := func(home config.Home) *skill.Library {
		return &skill.Library{Home: home, Env: r.Secrets.Get, Access: func() config.Access { return r.Settings.Access }}
	}
	// It is copied aside first, for its secrets to be taken out.
	aside, discard, err := library(config.Home(r.scratch)).Fetch(r.ctx, dir, nil, nil)
	if err != nil {
		r.skip(skills, name, err)
		return
	}
	defer discard()
	offer := aside[0]
	if offer.State == skill.Broken {
		r.skip(skills, name, offer.Problem)
		return
	}
	clean := filepath.Join(filepath.Dir(offer.Dir), "named", offer.Name)
	if !r.ok(os.Mkdir(filepath.Dir(clean), 0o700)) || !r.ok(os.Rename(offer.Dir, clean)) || !r.ok(r.redactFiles(clean, offer.Name)) {
		return
	}
	own := library(r.Home)
	if held, body, err := own.Get(offer.Name); err == nil && body == r.redact(offer.Instructions()) {
		r.count(skills, false)
		return
	} else if err == nil {
		r.skip(skills, name, "there is another skill named "+held.Name+"; to replace it, run `weft skills install "+dir+"`")
		return
	}
	if !r.DryRun {
		offers, discard, err := own.Fetch(r.ctx, clean, nil, nil)
		if err == nil {
			defer discard()
			offers[0].Source = dir
			err = own.Accept(offers[0])
		}
		if err != nil {
			r.skip(skills, name, err)
			return
		}
	}
	for _, note := range offer.Notes {
		r.advise("The skill %s: %s.", offer.Name, note)
	}
	r.record(mark, offer.Name)
	r.count(skills, true)
}

func (r *run) redactFiles(dir, name string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil || !utf8.Valid(data) {
			return err
		}
		clean := r.redact(string(data))
		if clean == string(data) {
			return nil
		}
		r.advise("A key was taken out of %s in the skill %s.", strings.TrimPrefix(path, dir+string(filepath.Separator)), name)
		return os.WriteFile(path, []byte(clean), 0o600)
	})
}
