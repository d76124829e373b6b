package store

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func TestAPostFromAnotherStoreIsNoticedAndQueuedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weft.db")
	var stores [2]*Store
	for i := range stores {
		var err error
		if stores[i], err = Open(path); err != nil {
			t.Fatal(err)
		}
		defer stores[i].Close()
	}
	server, other := stores[0], stores[1]
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	looks := 0
	server.OnPost(ctx, func() {
		if looks++; looks > 1 {
			stop()
		} else if err := errors.Join(other.Post("c", "k", "first"), other.Post("c", "k", "second")); err != nil {
			t.Fatal(err)
		}
	})
	if post, err := server.NextPost("c"); err != nil || post.Text != "first" {
		t.Fatal(post, err)
	}
	for _, step := range []struct {
		do   func() error
		want Delivery
	}{
		{func() error { return server.Advance("k", 0, "502") }, Delivery{Error: "502"}},
		{func() error { return server.ClosePost("k", "") }, Delivery{Delivered: true}},
		{func() error { return other.Post("c", "k", "third") }, Delivery{Delivered: true}},
	} {
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		if got, err := other.Delivery("k"); err != nil || got != step.want {
			t.Fatal(got, err, "want", step.want)
		}
	}
	if _, err := server.NextPost("c"); !errors.Is(err, ErrNotFound) {
		t.Fatal(err)
	}
}
