//go:build linux && amd64

package embed

import (
	"os"
	"os/exec"
	"testing"

	"example.com/weft/internal/testenv"
)

func TestArm64UnderQemu(t *testing.T) {
	_, err := exec.LookPath("qemu-aarch64")
	testenv.Need(t, err == nil && os.Getenv("WEFT_TEST_MODELS") != "", "it needs qemu-aarch64, and WEFT_TEST_MODELS as .ci/embedding-models sets it")
	for _, tests := range [][]string{{"./kernel"}, {".", "-run", "TestRealModelsAgreeWithSentenceTransformers"}} {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"test", "-exec", "qemu-aarch64"}, tests...)...)
		cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
		out, err := cmd.CombinedOutput()
		if t.Logf("%s", out); err != nil {
			t.Error(err)
		}
	}
}
