package memory

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// A Graph is a space's notes and the links between them.
type Graph struct {
	// Version changes with any note.
	Version string `json:"version"`
	Nodes   []Node `json:"nodes,omitzero"`
	// Links are pairs of indexes into Nodes.
	Links [][2]int `json:"links,omitzero"`
}

// A Node is a note, or a stub: a name that is linked to and has no note. A stub's Path is that name.
type Node struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Stub bool   `json:"stub,omitempty"`
	// Modified is in milliseconds since 1970.
	Modified int64 `json:"modified,omitempty"`
}

// Graph returns the graph, or only its Version if that is the one given.
func (m *Memory) Graph(ctx context.Context, space, unless string) (Graph, error) {
	found, err := list(m.dir(space), func(string) error { return ctx.Err() })
	g := Graph{Version: strconv.FormatUint(uint64(found.digest), 36)}
	if err != nil || g.Version == unless {
		return g, err
	}
	delete(found.files, heldFile)
	names, notes, index := slices.Sorted(maps.Keys(found.files)), catalog{}, map[string]int{}
	g.Nodes, g.Links = make([]Node, len(names)), [][2]int{}
	for i, name := range names {
		g.Nodes[i], index[name] = Node{Name: noteName(name), Path: name}, i
		notes[nameKey(noteName(name))] = append(notes[nameKey(noteName(name))], name)
		if info, err := os.Stat(filepath.Join(m.dir(space), name)); err == nil {
			g.Nodes[i].Modified = info.ModTime().UnixMilli()
		}
	}
	for i, name := range names {
		content, _ := m.readFile(space, name) // a note that cannot be read has no links
		linked := map[int]bool{i: true}
		for _, target := range linksIn(content) {
			key, exists := notes.find(target)
			if !exists {
				key = "stub " + nameKey(target)
			}
			if _, known := index[key]; !known {
				index[key], g.Nodes = len(g.Nodes), append(g.Nodes, Node{Name: target, Path: target, Stub: true})
			}
			if to := index[key]; !linked[to] {
				linked[to], g.Links = true, append(g.Links, [2]int{i, to})
			}
		}
	}
	return g, ctx.Err()
}
