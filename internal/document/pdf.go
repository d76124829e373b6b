package document

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/ledongthuc/pdf"
)

const (
	maxStream = 64 << 20
	maxPages  = 50_000
	// maxDepth bounds the nesting of page groups and of forms.
	maxDepth = 32
)

// PDF returns the text of each page, in the order in which it is drawn.
func PDF(data []byte) (pages []string, err error) {
	defer survive(&err, "PDF")
	// Large files get longer: about ten times what they take.
	file := &pdfFile{data: trimPDF(data), deadline: time.Now().Add(5*time.Second + time.Duration(len(data))*2*time.Microsecond), fonts: map[string]*font{}}
	reader, err := pdf.NewReader(file, int64(len(file.data)))
	if worded, ok := errors.AsType[refusal](err); ok {
		return nil, worded
	} else if err != nil && bytes.Contains(data, []byte("/Encrypt")) {
		return nil, refusal("it is encrypted; save or print a copy without a password")
	} else if err != nil {
		return nil, err
	}
	if file.opened = true; nestsObjectStreams(reader) {
		return nil, errCircular
	}
	file.readPages(reader.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0)
	if len(file.pages) == 0 {
		return nil, errors.New("no pages")
	}
	if !slices.ContainsFunc(file.pages, func(page string) bool {
		return strings.ContainsFunc(page, unicode.IsLetter) || strings.ContainsFunc(page, unicode.IsDigit)
	}) {
		return nil, refusal("it holds no readable text, and may be a scan; run it through text recognition (OCR) first")
	}
	return file.pages, nil
}

// trimPDF drops what comes before the header and after the last end mark, as
// viewers do, and gives the header the one spelling that the library takes.
func trimPDF(data []byte) []byte {
	const header, end = "%PDF-1.7\n", "%%EOF"
	from, to := bytes.Index(data[:min(len(data), 1024)], []byte("%PDF-")), bytes.LastIndex(data, []byte(end))
	if from < 0 || to < from+len(header) {
		panic("its start or its end is missing")
	}
	return slices.Concat([]byte(header), data[from+len(header):to+len(end)])
}

var errCircular = errors.New("objects refer to each other in a circle")

// A pdfFile is one reading of a PDF. The library trusts its input and reports
// failures by panicking, so the limits sit in ReadAt, and panic too.
type pdfFile struct {
	data     []byte
	deadline time.Time
	opened   bool
	fonts    map[string]*font
	pages    []string
	written  int
}

// absurdIndex finds the counts in an index of objects that the library would allocate unchecked.
var absurdIndex = sync.OnceValue(func() *regexp.Regexp {
	const huge = `0*[1-9]\d{7}`
	return regexp.MustCompile(`/(Size|Columns)\s+` + huge + `|/(W|Index)\s*\[([\d\s]*\s)?` + huge + `|(xref|\s[nf])\s+` + huge + `\d*\s+\d+\s+\d+\s+\d+\s+[nf]\s`)
})

func (f *pdfFile) ReadAt(p []byte, offset int64) (int, error) {
	f.checkTime()
	if runtime.Callers(2000, make([]uintptr, 1)) > 0 {
		panic(errCircular)
	}
	n, err := bytes.NewReader(f.data).ReadAt(p, offset)
	if !f.opened && absurdIndex().Match(p[:n]) {
		panic(errTooBig)
	}
	return n, err
}

func (f *pdfFile) checkTime() {
	if time.Now().After(f.deadline) {
		panic(refusal("it takes too long to read, and may be damaged; open it and save a new copy"))
	}
}

// nestsObjectStreams reports whether an object stream is said to lie inside
// one. The format forbids that, and the library would recurse until the process dies.
func nestsObjectStreams(reader *pdf.Reader) bool {
	index := reflect.ValueOf(reader).Elem().FieldByName("xref")
	inStream := func(id int) bool { return id < index.Len() && index.Index(id).FieldByName("inStream").Bool() }
	for id := range index.Len() {
		if inStream(id) && inStream(int(index.Index(id).FieldByName("stream").FieldByName("id").Uint())) {
			return true
		}
	}
	return false
}

func (f *pdfFile) readPages(node, resources pdf.Value, depth int) {
	if f.checkTime(); depth > maxDepth {
		panic(errCircular)
	}
	if own := node.Key("Resources"); !own.IsNull() {
		resources = own
	}
	if kids := node.Key("Kids"); !kids.IsNull() || depth == 0 {
		for i := range kids.Len() {
			f.readPages(kids.Index(i), resources, depth+1)
		}
		return
	}
	p := page{file: f}
	p.draw(f.unpack(node.Key("Contents")), resources, state{toPage: identity, stretch: 1}, 0)
	if f.pages = append(f.pages, string(bytes.TrimSpace(p.text))); len(f.pages) > maxPages {
		panic(errTooBig)
	}
}

// unpack returns the content of a stream, or of a list of them.
func (f *pdfFile) unpack(streams pdf.Value) []byte {
	var content bytes.Buffer
	for i := range max(streams.Len(), 1) {
		stream := streams
		if streams.Kind() == pdf.Array {
			stream = streams.Index(i)
		}
		if stream.Kind() != pdf.Stream {
			continue
		}
		_, err := content.ReadFrom(io.LimitReader(stream.Reader(), int64(maxStream-content.Len())))
		if content.Len() >= maxStream {
			panic(errTooBig)
		} else if err != nil {
			panic(err)
		}
		content.WriteByte('\n')
	}
	return content.Bytes()
}
