package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"example.com/weft/internal/sandbox"
)

func (h *Host) prefix() string { return filepath.Join(h.Cache, "llama.cpp") }

// Program returns the path of llama-server, or "" if it is not installed.
func (h *Host) Program() string {
	places := []string{"llama-server"}
	if h.Cache != "" {
		places = append(places, filepath.Join(h.prefix(), "bin", "llama-server"), filepath.Join(h.prefix(), "Library", "bin", "llama-server"))
	}
	// winget adds its folder to PATH, which reaches no process that is already running.
	if apps := os.Getenv("LOCALAPPDATA"); apps != "" {
		found, _ := filepath.Glob(filepath.Join(apps, "Microsoft", "WinGet", "Packages", "ggml.llamacpp*", "llama-server.exe")) // a bad pattern finds nothing
		places = append(places, found...)
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	return ""
}

// Installer returns the command that installs llama.cpp with the first package manager present.
func (h *Host) Installer() ([]string, error) {
	if h.Cache == "" {
		return nil, errNoCache
	}
	forge := []string{"create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", h.prefix(), "llama.cpp"}
	for _, command := range [][]string{
		{"brew", "install", "llama.cpp"},
		{"winget", "install", "--exact", "--id", "ggml.llamacpp", "--accept-source-agreements", "--accept-package-agreements"},
		append([]string{"micromamba"}, forge...),
		append([]string{"conda"}, forge...),
	} {
		if _, err := exec.LookPath(command[0]); err == nil {
			return command, nil
		}
	}
	return nil, errors.New("llama.cpp is not installed, and neither is Homebrew, winget, micromamba or conda. Install one of those, or put llama-server on PATH")
}

// Install runs an Installer's command, which shows its own progress on output.
func (h *Host) Install(ctx context.Context, command []string, output io.Writer) error {
	env := inherited("HOMEBREW_", "CONDA", "MAMBA", "XDG_", "SSL_CERT_", "CURL_CA_", "REQUESTS_CA_", "HTTP_PROXY=", "HTTPS_PROXY=", "ALL_PROXY=", "NO_PROXY=", "USER=", "LOCALAPPDATA=", "APPDATA=")
	code, err := sandbox.Run(ctx, sandbox.Command{Args: command, Env: env, Stdout: output, Stderr: output})
	if err == nil && (code != 0 || h.Program() == "") {
		err = fmt.Errorf("`%s` ended with code %d and left no llama-server. Install llama.cpp yourself, and run this again", strings.Join(command, " "), code)
	}
	return err
}

// inherited returns the variables that start in one of these ways. Keys are not among them.
func inherited(prefixes ...string) (env []string) {
	for _, entry := range os.Environ() {
		for _, prefix := range prefixes {
			if strings.HasPrefix(strings.ToUpper(entry), prefix) {
				env = append(env, entry)
			}
		}
	}
	return env
}
