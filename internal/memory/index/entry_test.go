package index

import "testing"

func FuzzADamagedEntryIsAnErrorOrAnEntry(f *testing.F) {
	f.Add((&Entry{Source: "notes/n.md", Text: "Sow beans", Line: 3}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := decodeEntry(1, 0, data)
		if err != nil {
			return
		}
		if again, err := decodeEntry(1, 0, e.encode()); err != nil || again.Text != e.Text || again.Source != e.Source {
			t.Errorf("%+v reads back as %+v (%v)", e, again, err)
		}
	})
}
