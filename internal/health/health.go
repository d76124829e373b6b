// Package health finds what is wrong with an instance, and mends what can
// safely be mended. The heartbeat, `weft doctor` and `weft repair` all use it.
package health

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// A Finding is the outcome of one check.
type Finding struct {
	Check string `json:"check"`
	OK    bool   `json:"ok"`
	// Detail says what is in force, or what is wrong and how to fix it.
	Detail string `json:"detail"`
	// Repair names the repair that mends it, if there is one.
	Repair string `json:"repair,omitempty"`
}

// A Doctor examines one instance.
type Doctor struct {
	Home  config.Home
	Agent *agent.Agent
	// Show, if set, gets what a repair changed.
	Show func(string)
}

// A check passes with what it found, or fails with what to do. A repair loses nothing, and can be applied twice.
type check struct {
	name    string
	examine func(Doctor, context.Context) (string, error)
	// slow checks read all of the store, and so are run once a day.
	slow bool
	// An attended repair is applied only when the owner asks.
	attended bool
	repair   string
	mend     func(Doctor, context.Context) error
}

var checks = []check{
	{name: "settings", examine: Doctor.settings, repair: "drop-unknown-settings", mend: Doctor.tidy, attended: true},
	{name: "permissions", examine: Doctor.permissions, repair: "restrict-permissions", mend: Doctor.restrict},
	{name: "store", examine: Doctor.store, slow: true},
	{name: "index", examine: Doctor.index, repair: "rebuild-index", mend: Doctor.reindex},
	{name: "sandbox", examine: Doctor.sandbox},
	{name: "model", examine: Doctor.model},
	{name: "jobs", examine: Doctor.jobs, slow: true},
}

// Repairs lists the repairs that are safe to apply unattended.
func Repairs() (names []string) {
	for _, c := range checks {
		if c.repair != "" && !c.attended {
			names = append(names, c.repair)
		}
	}
	return names
}

// Examine runs the checks. It calls no model.
func (d Doctor) Examine(ctx context.Context, slowOnes bool) (findings []Finding) {
	for _, c := range checks {
		if c.slow && !slowOnes {
			continue
		}
		detail, err := c.examine(d, ctx)
		finding := Finding{Check: c.name, OK: err == nil, Detail: detail}
		if err != nil {
			finding.Detail, finding.Repair = d.Agent.Redact(err.Error()), c.repair
		}
		findings = append(findings, finding)
	}
	return findings
}

// Repair applies a repair, and checks that it worked.
func (d Doctor) Repair(ctx context.Context, name string) (err error) {
	for _, c := range checks {
		if c.repair != name || name == "" {
			continue
		}
		row := store.AuditRow{Time: time.Now(), Action: store.ActionTool, Name: "repair " + name, Outcome: store.OutcomeSuccess}
		if err = c.mend(d, ctx); err == nil {
			_, err = c.examine(d, ctx)
		}
		if err != nil {
			row.Outcome, row.Reason = store.OutcomeError, d.Agent.Redact(err.Error())
		}
		d.Agent.Log.Audit(row)
		return err
	}
	return fmt.Errorf("there is no repair %q; there are %s", name, strings.Join(Repairs(), " and "))
}

func (d Doctor) settings(context.Context) (string, error) {
	_, warnings, err := config.Load(d.Home, func(string) string { return "" }, "")
	if err == nil && len(warnings) > 0 {
		err = errors.New(strings.Join(warnings, "; ") + ". Correct that, or `weft repair` removes such keys")
	}
	return d.Home.Config(), err
}

func (d Doctor) tidy(context.Context) error {
	diff, err := config.DropUnknown(d.Home)
	if err == nil && d.Show != nil {
		d.Show(d.Agent.Redact(strings.Join(diff, "\n")))
	}
	return err
}

// exposed lists the private parts of the home that other users could open.
func (d Doctor) exposed() (paths []string) {
	for _, path := range []string{string(d.Home), d.Home.Env()} {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			paths = append(paths, path)
		}
	}
	return paths
}

func (d Doctor) permissions(context.Context) (string, error) {
	if paths := d.exposed(); len(paths) > 0 {
		return "", fmt.Errorf("other users can open %s; `weft repair` closes that", strings.Join(paths, " and "))
	}
	return "the home is yours alone", nil
}

func (d Doctor) restrict(context.Context) error {
	for _, path := range d.exposed() {
		info, err := os.Stat(path)
		if err == nil {
			err = os.Chmod(path, info.Mode().Perm()&0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Doctor) store(context.Context) (string, error) {
	if err := d.Agent.Log.Check(); err != nil {
		return "", fmt.Errorf("%s is damaged (%w); put back a backup", d.Home.Store(), err)
	}
	return "sound", nil
}

func (d Doctor) index(ctx context.Context) (string, error) {
	if err := d.Agent.Memory.Prune(ctx, memory.Owner); err != nil {
		return "", fmt.Errorf("it cannot be brought up to date (%w); `weft repair` builds it anew", err)
	}
	return "up to date", nil
}

func (d Doctor) reindex(ctx context.Context) error {
	return d.Agent.Memory.Reindex(ctx, memory.Owner, memory.Reporter{})
}

func (d Doctor) sandbox(context.Context) (string, error) {
	confinement, err := tool.Confinement(d.Agent.Settings.Now().Access)
	if err != nil {
		return "", fmt.Errorf("commands are not confined, so each one asks: %w", err)
	}
	return "commands are confined by " + confinement, nil
}

func (d Doctor) model(context.Context) (string, error) {
	model := d.Agent.Settings.Now().Model
	return model, d.Agent.Models.Check(model)
}

func (d Doctor) jobs(context.Context) (string, error) {
	jobs, err := d.Agent.Log.Jobs("")
	var failing []string
	for _, job := range jobs {
		if job.Failures > 1 {
			failing = append(failing, job.ID)
		}
	}
	if len(failing) > 0 {
		err = fmt.Errorf("these keep failing: %s; `weft cron runs` says why", strings.Join(failing, ", "))
	}
	return fmt.Sprintf("%d, none failing", len(jobs)), err
}
