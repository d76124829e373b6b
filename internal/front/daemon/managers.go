package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/sandbox"
)

// A manager is the system's own way to run a user's service.
type manager struct {
	name string
	// file describes the service, in the words that describe gives.
	file     string
	describe func(args []string, console string) string
	// The commands that tell whether it is there, and that start and stop the service.
	probe, unload []string
	load          [][]string
	// extra may fail.
	extra []string
}

func managers(home config.Home) []manager {
	user, _ := os.UserHomeDir() // without one, no manager is found
	service := "weft"
	if string(home) != filepath.Join(user, ".weft") {
		service = fmt.Sprintf("weft-%.4x", sha256.Sum256([]byte(home)))
	}
	env := [][2]string{{"WEFT_HOME", string(home)}, {"PATH", os.Getenv("PATH")}}
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	domain, plist := "gui/"+strconv.Itoa(os.Getuid()), filepath.Join(user, "Library", "LaunchAgents", service+".plist")
	return []manager{{
		name: "systemd", file: filepath.Join(user, ".config", "systemd", "user", service+".service"),
		describe: func(args []string, console string) string { return unit(args, env, console) },
		probe:    systemctl("show-environment"), load: [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", service)},
		unload: systemctl("disable", "--now", service),
		extra:  []string{"loginctl", "--no-ask-password", "enable-linger"}, // so that it runs with nobody logged in
	}, {
		name: "launchd", file: plist,
		describe: func(args []string, console string) string { return propertyList(service, args, env, console) },
		probe:    []string{"launchctl", "print", domain}, load: [][]string{{"launchctl", "bootstrap", domain, plist}},
		unload: []string{"launchctl", "bootout", domain + "/" + service},
	}}
}

func run(ctx context.Context, args []string) error {
	var output strings.Builder
	code, err := sandbox.Run(ctx, sandbox.Command{Args: args, Env: os.Environ(), Stdout: &output, Stderr: &output})
	if err == nil && code != 0 {
		err = fmt.Errorf("`%s` failed: %s", strings.Join(args, " "), strings.TrimSpace(output.String()))
	}
	return err
}

func (m manager) available(ctx context.Context) bool { return run(ctx, m.probe) == nil }

func (m manager) stop(ctx context.Context) error { return run(ctx, m.unload) }

func (m manager) install(ctx context.Context, args []string, console string) error {
	if err := os.MkdirAll(filepath.Dir(m.file), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(m.file, []byte(m.describe(args, console)), 0o644); err != nil {
		return err
	}
	for _, command := range m.load {
		if err := run(ctx, command); err != nil {
			return err
		}
	}
	if m.extra != nil {
		_ = run(ctx, m.extra)
	}
	return nil
}

func unit(args []string, env [][2]string, console string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "%", "%%").Replace
	lines := "[Unit]\nDescription=Weft\nStartLimitIntervalSec=0\n\n[Service]\nExecStart="
	for i, arg := range args {
		if i > 0 { // the program's own name is not expanded
			arg = strings.ReplaceAll(arg, "$", "$$")
		}
		lines += `"` + escape(arg) + `" `
	}
	for _, variable := range env {
		lines += "\nEnvironment=\"" + escape(variable[0]+"="+variable[1]) + `"`
	}
	return lines + "\nStandardError=truncate:" + strings.NewReplacer("%", "%%", "\n", " ").Replace(console) +
		"\nRestart=on-failure\nRestartSec=2\nKillMode=mixed\nTimeoutStopSec=45\n\n[Install]\nWantedBy=default.target\n"
}

func propertyList(label string, args []string, env [][2]string, console string) string {
	value := func(s string) string { return "<string>" + html.EscapeString(s) + "</string>" }
	var arguments, variables string
	for _, arg := range args {
		arguments += value(arg)
	}
	for _, variable := range env {
		variables += "<key>" + variable[0] + "</key>" + value(variable[1])
	}
	return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key>` + value(label) + `
<key>ProgramArguments</key><array>` + arguments + `</array>
<key>EnvironmentVariables</key><dict>` + variables + `</dict>
<key>StandardErrorPath</key>` + value(console) + `
<key>RunAtLoad</key><true/>
<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
<key>ExitTimeOut</key><integer>45</integer>
</dict></plist>
`
}
