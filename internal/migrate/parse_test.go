package migrate

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func FuzzText(f *testing.F) {
	f.Add("# A\n\n- b\n  c\n```\n\n- d\n```\n")
	f.Add("a\ue200entity\ue202[\"city\",\"Oslo\"]\ue201\ue200")
	f.Add("Sender ⟦openclaw:ctx⟧\n```json\n{}\n```\n\n../con")
	f.Fuzz(func(t *testing.T, s string) {
		if joined := strings.Join(blocks(s), ""); joined != s {
			t.Errorf("the blocks join to %q", joined)
		}
		if words, _ := clawEnvelope(s); !strings.Contains(s, words) {
			t.Errorf("nobody said %q", words)
		}
		if !strings.Contains(s, "\ue200") && uncited(s) != s {
			t.Errorf("plain text became %q", uncited(s))
		}
		if name := segment(s); name == "" || name[0] == '.' || strings.ContainsAny(name, `/\`) {
			t.Errorf("%q cannot name a note", name)
		}
	})
}

func FuzzThread(f *testing.F) {
	f.Add(`{"current_node":"a","mapping":{"a":{"parent":"b"},"b":{"parent":"a","message":{"create_time":1e300,"content":{"parts":["x",{"text":1},null]}}}}}`)
	f.Add(`{"mapping":{"":{"parent":""},"b":{"message":{"create_time":"2026-01-01 10:00"}}}}`)
	f.Fuzz(func(t *testing.T, s string) {
		var c gptConversation
		if json.Unmarshal([]byte(s), &c) != nil {
			return
		}
		thread := c.thread()
		for i := 1; i < len(thread); i++ {
			if c.Mapping[thread[i]].Parent != thread[i-1] || len(thread) > len(c.Mapping) {
				t.Fatalf("%q is no branch", thread)
			}
		}
		if year := c.Created.in(time.UTC).Year(); year > 9999 {
			t.Errorf("the year %d cannot be stored", year)
		}
	})
}
