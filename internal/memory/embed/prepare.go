package embed

import (
	"fmt"
	"os"

	"github.com/edsrzf/mmap-go"
	"github.com/nlpodyssey/safetensors"

	"example.com/weft/internal/memory/embed/kernel"
)

// format changes with the layout of a prepared file, and with anything else that moves the vectors.
const format = "q2"

// A layout walks through the parts of a prepared file, each at a multiple of
// 64 bytes. With no file it only measures; with a source it also fills the parts.
type layout struct {
	file   []byte
	size   int
	source *source
}

func (l *layout) take(n int) []byte {
	at := l.size
	if l.size += roundUp(n, 64); l.file == nil {
		return nil
	}
	return l.file[at : at+n]
}

func (l *layout) floats(name string, n int) []float32 {
	part := kernel.View[float32](l.take(4 * n))
	if l.source != nil {
		copy(part, l.source.tensor(name, n))
	}
	return part
}

func (l *layout) norm(name string, width int) norm {
	return norm{l.floats(name+".LayerNorm.weight", width), l.floats(name+".LayerNorm.bias", width)}
}

// linear joins the outputs of the named layers.
func (l *layout) linear(in, out int, names ...string) kernel.Linear {
	size := kernel.LinearSize(in, out)
	part := l.take(len(names) * size)
	if l.source != nil {
		for i, name := range names {
			copy(part[i*size:], kernel.Pack(l.source.tensor(name+".weight", in*out), l.source.tensor(name+".bias", out)))
		}
	}
	return part
}

func (l *layout) bert(s spec) *bert {
	b := &bert{shape: s.shape}
	b.vocab.slots = kernel.View[uint32](l.take(4 * slots))
	b.vocab.starts = kernel.View[uint32](l.take(4 * (b.words + 1)))
	b.vocab.lines = l.take(int(s.vocab.size))
	b.wordSteps = kernel.View[float32](l.take(4 * b.words))
	b.wordVectors = kernel.View[int8](l.take(b.words * b.width))
	if l.source != nil {
		b.vocab.fill(l.source.vocab)
		words := l.source.tensor("embeddings.word_embeddings.weight", b.words*b.width)
		for id := range b.words {
			b.wordSteps[id] = kernel.Quantize(b.wordVectors[id*b.width:], words[id*b.width:][:b.width])
		}
	}
	b.places = l.floats("embeddings.position_embeddings.weight", b.tokens*b.width)
	b.segments = l.floats("embeddings.token_type_embeddings.weight", 2*b.width)
	b.entry = l.norm("embeddings", b.width)
	for i := range b.layers {
		p := fmt.Sprintf("encoder.layer.%d.", i)
		b.stack = append(b.stack, layer{
			project:  l.linear(b.width, b.width, p+"attention.self.query", p+"attention.self.key", p+"attention.self.value"),
			merge:    l.linear(b.width, b.width, p+"attention.output.dense"),
			attended: l.norm(p+"attention.output", b.width),
			widen:    l.linear(b.width, b.inner, p+"intermediate.dense"),
			narrow:   l.linear(b.inner, b.width, p+"output.dense"),
			output:   l.norm(p+"output", b.width),
		})
	}
	if b.classifier {
		b.pooler, b.poolerBias = l.floats("pooler.dense.weight", b.width*b.width), l.floats("pooler.dense.bias", b.width)
		b.verdict, b.verdictBias = l.floats("classifier.weight", b.width), l.floats("classifier.bias", 1)
	}
	return b
}

func (s spec) preparedSize() int {
	var l layout
	l.bert(s)
	return l.size
}

// A source is a model as the hub has it.
type source struct {
	vocab   []byte
	tensors safetensors.SafeTensors
	err     error
}

// tensor returns the first n values of a tensor, or notes the failure and returns zeros.
func (s *source) tensor(name string, n int) []float32 {
	tensor, ok := s.tensors.Tensor(name)
	if !ok {
		tensor, ok = s.tensors.Tensor("bert." + name)
	}
	values := make([]float32, n)
	if !ok || tensor.DType() != safetensors.F32 || copy(kernel.View[byte](values), tensor.Data()) < 4*n {
		s.err = fmt.Errorf("the weights lack %s", name)
	}
	return values
}

// prepare converts a model's files to the form that runs straight from a memory map.
func prepare(s spec, vocabPath, weightsPath string) ([]byte, error) {
	vocab, err := os.ReadFile(vocabPath)
	if err != nil {
		return nil, err
	}
	weights, err := mapFile(weightsPath)
	if err != nil {
		return nil, err
	}
	defer unmap(weights)
	tensors, err := safetensors.Deserialize(weights)
	if err != nil {
		return nil, err
	}
	l := layout{file: make([]byte, s.preparedSize()), source: &source{vocab: vocab, tensors: tensors}}
	l.bert(s)
	return l.file, l.source.err
}

func mapFile(path string) (mmap.MMap, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mmap.Map(file, mmap.RDONLY, 0)
}

func unmap(m mmap.MMap) { _ = m.Unmap() } // it fails only for what is not a mapping
