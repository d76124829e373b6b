//go:build !darwin && !(linux && (amd64 || arm64))

package sandbox

import (
	"errors"
	"os/exec"
	"runtime"
)

// Check says what confines commands here, or why nothing can.
func Check() (string, error) {
	return "", errors.New("Weft has no sandbox for " + runtime.GOOS + " on " + runtime.GOARCH)
}

func (p *process) confine() (*exec.Cmd, func(), error) { return nil, nil, errors.ErrUnsupported }
