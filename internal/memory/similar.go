package memory

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/memory/embed"
)

// Similar returns the cosine of query with each text, or nil if there is no
// model that can run now and reads the query's language. It is for the catalog
// of tools, whose vectors it keeps on disk.
func (m *Memory) Similar(ctx context.Context, query string, texts []string) ([]float32, error) {
	model := m.embedder()
	if model == nil || embed.Coverage(model, query) < 0.5 {
		return nil, nil
	}
	const file, most = "catalog.vectors", 2000
	// A record is a key, a count, and that many numbers.
	known := map[[sha256.Size]byte][]float32{}
	data, _ := os.ReadFile(filepath.Join(m.opts.IndexDir, file)) // what is missing is made again
	for len(data) >= sha256.Size+2 && len(known) < most+len(texts) {
		vector := make([]float32, binary.LittleEndian.Uint16(data[sha256.Size:]))
		n, err := binary.Decode(data[sha256.Size+2:], binary.LittleEndian, vector)
		if err != nil {
			break
		}
		known[[sha256.Size]byte(data)], data = vector, data[sha256.Size+2+n:]
	}
	key := func(text string) [sha256.Size]byte { return sha256.Sum256([]byte(model.Name() + "\n" + text)) }
	batch := []string{query}
	for _, text := range texts {
		if known[key(text)] == nil {
			batch = append(batch, text)
		}
	}
	vectors, err := model.Embed(ctx, batch)
	if err != nil {
		return nil, err
	}
	for i, text := range batch[1:] {
		known[key(text)] = vectors[i+1]
	}
	cosines := make([]float32, len(texts))
	for i, text := range texts {
		if vector := known[key(text)]; len(vector) == len(vectors[0]) {
			cosines[i] = embed.Dot(vectors[0], vector)
		}
	}
	if len(batch) == 1 {
		return cosines, nil
	}
	if err := os.MkdirAll(m.opts.IndexDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(m.opts.IndexDir, file)
	return cosines, disk.Update(path, path+".lock", func([]byte) ([]byte, error) {
		var out []byte
		for k, vector := range known {
			out = binary.LittleEndian.AppendUint16(append(out, k[:]...), uint16(len(vector)))
			out, _ = binary.Append(out, binary.LittleEndian, vector) // numbers always encode
		}
		return out, nil
	})
}
