package journal

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/weft/internal/store"
)

func TestAnyChangeRevertsExactly(t *testing.T) {
	content := rapid.StringOfN(rapid.RuneFrom([]rune("ab \n\n\ré")), 0, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		old, edited := content.Draw(t, "old"), content.Draw(t, "edited")
		if reverted, err := Revert(File{}.change(store.Origin{}, old, edited), edited); err != nil || reverted != old {
			t.Fatalf("got %q, %v", reverted, err)
		}
	})
}

func TestASaveInTheMiddleOfAnEditIsKept(t *testing.T) {
	log, err := store.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	file := File{Log: log, Root: root, Name: "a.md", Space: "s", Path: "a.md", Note: true}
	_, err = file.Edit(store.Origin{Cause: store.ByTool}, func(old string) (string, error) {
		if old == "" {
			return "ours\n", root.WriteFile("a.md", []byte("theirs\n"), 0o600)
		}
		return old + "ours\n", nil
	})
	if data, _ := root.ReadFile("a.md"); err != nil || string(data) != "theirs\nours\n" {
		t.Fatalf("%q, %v", data, err)
	}
	changes, err := log.Changes(store.ChangeFilter{Space: "s"})
	var history []string
	for _, c := range changes {
		history = append(history, string(c.Cause)+" "+c.Added)
	}
	if got := strings.Join(history, ""); err != nil || got != "tool ours\nhand theirs\n" {
		t.Errorf("%q, %v", got, err)
	}
}
