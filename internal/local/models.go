// Package local runs a model on this machine: it installs llama.cpp, fetches
// the weights, and starts and stops the server.
package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/weft/internal/config"
	"example.com/weft/internal/download"
)

// Options says where things are.
type Options struct {
	// Cache holds the weights and Weft's own copy of llama.cpp. It is empty if the user has no cache folder.
	Cache string
	// State is a private folder, through which processes share a server.
	State string
	// Hub is the address that weights come from, and Download the client for it.
	Hub      string
	Download *http.Client
	// Client returns the client for a server.
	Client func(baseURL string) *http.Client
}

// A Host runs models. It is safe for concurrent use.
type Host struct {
	Options
	mu      sync.Mutex
	servers map[string]*server
}

// Weights is a model that Weft can fetch.
type Weights struct {
	Name string
	// Memory is the least that a machine should have, in bytes, to run it beside other work.
	Memory uint64
	Size   int64

	path, sha256 string
}

// Catalog lists the models, smallest first. They are Qwen's own builds of
// Qwen3, under Apache 2.0, which is trained to call tools at every size.
var Catalog = []Weights{
	{"qwen3-0.6b", 0, 639446688, "Qwen/Qwen3-0.6B-GGUF/resolve/23749fefcc72300e3a2ad315e1317431b06b590a/Qwen3-0.6B-Q8_0.gguf", "9465e63a22add5354d9bb4b99e90117043c7124007664907259bd16d043bb031"},
	{"qwen3-1.7b", 5 << 30, 1834426016, "Qwen/Qwen3-1.7B-GGUF/resolve/90862c4b9d2787eaed51d12237eafdfe7c5f6077/Qwen3-1.7B-Q8_0.gguf", "061b54daade076b5d3362dac252678d17da8c68f07560be70818cace6590cb1a"},
	{"qwen3-4b", 7 << 30, 2497280256, "Qwen/Qwen3-4B-GGUF/resolve/bc640142c66e1fdd12af0bd68f40445458f3869b/Qwen3-4B-Q4_K_M.gguf", "7485fe6f11af29433bc51cab58009521f205840f5b4ae3a32fa7f92e8534fdf5"},
	{"qwen3-8b", 20 << 30, 5027783488, "Qwen/Qwen3-8B-GGUF/resolve/7c41481f57cb95916b40956ab2f0b139b296d974/Qwen3-8B-Q4_K_M.gguf", "d98cdcbd03e17ce47681435b5150e34c1417f50b5c0019dd560e4882c5745785"},
}

// Suited returns the largest model for a machine with that many bytes of memory.
func Suited(memory uint64) (best Weights) {
	for _, w := range Catalog {
		if w.Memory <= memory {
			best = w
		}
	}
	return best
}

var errNoCache = errors.New("there is no cache folder to keep a model in. Set HOME or XDG_CACHE_HOME")

// File finds a model, which is a name in the catalog or the path of a GGUF file. The latter has no URL.
func (h *Host) File(model string) (download.File, error) {
	if at := slices.IndexFunc(Catalog, func(w Weights) bool { return strings.EqualFold(w.Name, model) }); at >= 0 {
		w := Catalog[at]
		if h.Cache == "" {
			return download.File{}, errNoCache
		}
		return download.File{URL: strings.TrimRight(h.Hub, "/") + "/" + w.path, Path: filepath.Join(h.Cache, "models", filepath.Base(w.path)), Size: w.Size, SHA256: w.sha256}, nil
	}
	path, err := config.ExpandPath(model)
	if err != nil {
		return download.File{}, err
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		var names []string
		for _, w := range Catalog {
			names = append(names, w.Name)
		}
		return download.File{}, fmt.Errorf("%s is neither a GGUF file nor one of %s", model, strings.Join(names, ", "))
	}
	return download.File{Path: path, Size: info.Size()}, nil
}

// Weights returns the path of a model that is on this machine.
func (h *Host) Weights(model string) (string, error) {
	file, err := h.File(model)
	if err == nil && !file.Present() {
		err = fmt.Errorf("it is not downloaded yet. Run `weft setup --local --model %s`", model)
	}
	return file.Path, err
}

// Fetch downloads a file that is not there yet, going on from where an earlier try stopped.
func (h *Host) Fetch(ctx context.Context, file download.File, progress func(done, total int64)) error {
	if file.Present() {
		return nil
	}
	err := download.Fetch(ctx, h.Download, []download.File{file}, progress)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w. Run this again to go on, set HF_ENDPOINT to a mirror, or name a GGUF file of your own with --model", err)
	}
	return err
}
