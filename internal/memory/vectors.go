package memory

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weft/internal/infer"
	"example.com/weft/internal/memory/embed"
	"example.com/weft/internal/memory/index"
	"example.com/weft/internal/memory/rank"
)

// A Reporter hears of slow work. Either function may be nil.
type Reporter struct {
	// Progress is told of a Downloading, in bytes, or an Embedding, in passages.
	Progress func(task Task, done, total int64)
	// Warn is told why searches go without a model. The default is the log.
	Warn func(error)
}

// A Task is a kind of slow work.
type Task string

// The tasks that a Reporter hears of.
const (
	Downloading Task = "Downloading a search model"
	Embedding   Task = "Indexing by meaning"
)

func (r Reporter) progress(task Task, done, total int64) {
	if r.Progress != nil {
		r.Progress(task, done, total)
	}
}

func (r Reporter) warn(ctx context.Context, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case r.Warn != nil:
		r.Warn(err)
	default:
		slog.Warn("a search model failed", "error", err)
	}
}

// Models returns what the setting memory.embeddings chooses, for Options. Text
// leaves the machine only with "auto" or a provider's model.
func Models(setting string, gate *infer.Gate, local embed.Options) (embed.Embedder, *embed.Reranker) {
	if setting == "auto" {
		setting = gate.EmbeddingModel()
	}
	switch setting {
	case "none":
		return nil, nil
	case "local", "":
		return embed.NewLocal(local), embed.NewReranker(local)
	}
	return embed.Remote(gate, setting), embed.NewReranker(local)
}

// A localModel runs inside the process, once its files are on this machine.
type localModel interface {
	Ready() bool
	Fetch(ctx context.Context, progress func(done, total int64)) error
}

// embedder returns nil unless there is a model that can run now.
func (m *Memory) embedder() embed.Embedder {
	if local, ok := m.opts.Embedder.(localModel); ok && !local.Ready() {
		return nil
	}
	return m.opts.Embedder
}

// LacksEmbedder reports whether the chosen embedder is a local one that is not on this machine.
func (m *Memory) LacksEmbedder() bool { return m.opts.Embedder != nil && m.embedder() == nil }

func (m *Memory) failedDownload() string { return filepath.Join(m.opts.IndexDir, "download-failed") }

// fetch downloads a local model that is missing, unless a download failed within the hour.
func (m *Memory) fetch(ctx context.Context, model any, r Reporter) {
	local, ok := model.(localModel)
	if !ok || local.Ready() {
		return
	}
	if info, err := os.Stat(m.failedDownload()); err == nil && time.Since(info.ModTime()).Abs() < time.Hour {
		return
	}
	err := local.Fetch(ctx, func(done, total int64) { r.progress(Downloading, done, total) })
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w. Searches work without this model; `weft memory reindex` tries again now", err)
		r.warn(ctx, errors.Join(err, os.MkdirAll(m.opts.IndexDir, 0o700), os.WriteFile(m.failedDownload(), []byte(err.Error()), 0o600)))
	}
}

// FetchReranker downloads the model of deep searches, if it is missing. Until
// it is there, a deep search is an ordinary one.
func (m *Memory) FetchReranker(ctx context.Context, r Reporter) {
	if m.opts.Reranker != nil {
		m.fetch(ctx, m.opts.Reranker, r)
	}
}

func (s *space) backlog(limit int) (b index.Backlog, err error) {
	err = s.index.Read(func(v *index.View) (err error) {
		b, err = v.Backlog(s.opts.Embedder.Name(), limit)
		return err
	})
	return b, err
}

// embedSome gives vectors to at most limit entries. It returns how many, and about how many are left.
func (s *space) embedSome(ctx context.Context, limit int) (done, left int64, err error) {
	b, err := s.backlog(limit)
	if err != nil || len(b.Entries) == 0 {
		return 0, 0, err
	}
	texts := make([]string, len(b.Entries))
	for i, e := range b.Entries {
		texts[i] = rank.Gist(e)
	}
	vectors, err := s.opts.Embedder.Embed(ctx, texts)
	if err != nil {
		return 0, 0, fmt.Errorf("some of the memory can be found by its words alone, as it could not be embedded: %w", err)
	}
	return int64(len(texts)), b.Left - int64(len(texts)), s.index.SetVectors(b, vectors)
}

// embedAll gives every written entry its vector. It calls between after each batch.
func (s *space) embedAll(ctx context.Context, r Reporter, between func()) error {
	const batch = 200
	for all := int64(0); s.embedder() != nil; between() {
		done, left, err := s.embedSome(ctx, batch)
		if err != nil || done == 0 {
			return err
		}
		all += done
		r.progress(Embedding, all, all+left)
	}
	return nil
}

// fetchEmbedder downloads the embedder if the space has anything to embed.
func (s *space) fetchEmbedder(ctx context.Context, r Reporter) {
	if s.opts.Embedder == nil {
		return
	}
	if b, err := s.backlog(1); err == nil && len(b.Entries) > 0 {
		s.fetch(ctx, s.opts.Embedder, r)
	}
}

// embedFew is the share of the backlog that a turn or a search takes on, where
// nothing keeps the space embedded. Close gives it a moment to finish.
func (s *space) embedFew() error {
	const few, moment = 12, 40 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(s.life, func() { time.AfterFunc(moment, cancel) })()
	err := s.merge.start().wait(ctx, nil)
	if err == nil {
		_, _, err = s.embedSome(ctx, few)
	}
	return err
}

// A keeper knows which spaces may have a backlog, while KeepEmbedded runs.
type keeper struct {
	running atomic.Int32
	spaces  sync.Map
	// stirred holds a token if a space was used since it was last taken.
	stirred chan struct{}
}

func (k *keeper) stir(space string) {
	k.spaces.Store(space, true)
	select {
	case k.stirred <- struct{}{}:
	default:
	}
}

// lull waits until no space has been used for a while, though not for ever.
func (k *keeper) lull(ctx context.Context) {
	const quiet, longest = time.Second, 20 * time.Second
	for end := time.Now().Add(longest); time.Now().Before(end); {
		select {
		case <-k.stirred:
		case <-time.After(quiet):
			return
		case <-ctx.Done():
			return
		}
	}
}

// KeepEmbedded gives vectors to the owner's space, and to any other once it is
// searched, in the pauses between turns. It downloads the local model when
// there is first something to embed. It returns when ctx ends or at Close.
func (m *Memory) KeepEmbedded(ctx context.Context, r Reporter) {
	// A look now and then finds replies that came late, and edits made by hand.
	const rounds = time.Minute
	if m.opts.Embedder == nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	k := &m.keeper
	k.running.Add(1)
	defer k.running.Add(-1)
	yield := func() {
		if len(k.stirred) > 0 {
			k.lull(ctx)
		}
	}
	var warned string
	for k.lull(ctx); ctx.Err() == nil; k.lull(ctx) {
		stirred := k.stirred
		k.spaces.Store(Owner, true)
		for name := range k.spaces.Range {
			k.spaces.Delete(name)
			err := m.use(name.(string), func(s *space) error {
				if err := s.catchUp(ctx); err != nil {
					return err
				}
				s.fetchEmbedder(ctx, r)
				return s.embedAll(ctx, r, yield)
			})
			if err != nil {
				if err.Error() != warned {
					r.warn(ctx, err)
				}
				warned, stirred = err.Error(), nil // a failing provider is not asked at every turn
			}
		}
		select {
		case <-stirred:
		case <-time.After(rounds):
		case <-ctx.Done():
		}
	}
}

// catchUp is syncWords without a sweep that the watch knows to be needless,
// which would hold up the searches that come during it.
func (s *space) catchUp(ctx context.Context) error {
	if err := s.merge.start().wait(ctx, nil); err != nil {
		return err
	}
	return s.read(ctx, nil, func(*index.View) error { return nil })
}

// meaning prepares what models add to req. They never fail a search: one that
// is missing, broken or slow is left out.
func (s *space) meaning(ctx context.Context, req *rank.Request, deep bool) {
	if reranker := s.opts.Reranker; deep && reranker != nil && reranker.Ready() && trust(reranker.Coverage(req.Text)) > 0 {
		req.Rerank = func(passages []string) []float32 {
			scores, err := reranker.Score(ctx, req.Text, passages)
			Reporter{}.warn(ctx, err)
			return scores
		}
	}
	embedder := s.embedder()
	if embedder == nil || req.Unasked && rank.IsSmallTalk(req.Text) {
		return
	}
	wait := 10 * time.Second
	if req.Unasked {
		wait = patience
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if !req.Unasked && s.keeper.running.Load() == 0 {
		_ = s.embedding.start().wait(limited, nil) // the chore logs its failure
	}
	var model, subject string
	err := s.index.Read(func(v *index.View) (err error) {
		if model, _ = v.Model(); model == embedder.Name() {
			subject, err = rank.Subject(v, req.Text)
		}
		return err
	})
	if err != nil || model != embedder.Name() {
		return
	}
	if req.Trust = trust(embed.Coverage(embedder, subject)); req.Trust == 0 {
		return
	}
	vectors, err := embedder.Embed(limited, []string{subject})
	if (Reporter{}).warn(ctx, err); err == nil {
		_, req.Calibrated = embedder.(localModel)
		req.Model, req.Vector = model, vectors[0]
	}
}

// trust turns the share of a text that a model knows into the weight of its
// opinion. An English model knows about half of a Spanish or German text.
func trust(coverage float64) float64 { return min(max((coverage-0.65)/0.15, 0), 1) }

// embedLater sees to the vectors of what was just said or written.
func (s *space) embedLater(turn bool) {
	if s.keeper.running.Load() > 0 {
		s.keeper.stir(s.name)
	} else if turn && s.embedder() != nil {
		s.embedding.start()
	}
}
