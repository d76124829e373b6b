package memory

import (
	"errors"
	"os"
	"testing"

	"example.com/weft/internal/disk"
)

// No test can time an editor's write from outside to fall between the last look and the rename.
func TestWhatAnEditorWritesToAReplacedNoteIsKept(t *testing.T) {
	const old, written = "- a\n", "- a\n- weft\n"
	for late, want := range map[string]string{old: written, "": written, old + "- hand\n": written + "- hand\n", "- b\n": "- b\n"} {
		root, err := os.OpenRoot(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		editor, err := root.Create("n.md")
		if err != nil {
			t.Fatal(err)
		}
		swapped := disk.Swap(root, "n.md", "", written, 0o600)
		_, saved := editor.WriteString(late)
		displaced, rescued := (&desk{root: root}).rescue("n.md", editor, old, written)
		got, read := root.ReadFile("n.md")
		if err := errors.Join(swapped, saved, rescued, read, editor.Close(), root.Close()); err != nil || string(got) != want || displaced != (want == late) {
			t.Errorf("after %q the note is %q, displaced %v, %v", late, got, displaced, err)
		}
	}
}
