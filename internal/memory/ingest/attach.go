package ingest

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
)

// MaxAttachment is the size of the largest file that comes with a message.
const MaxAttachment = 20 << 20

// Attach adds a file to an input: a picture as it is, and a document or any other text as outside text.
func Attach(input *event.Input, name string, data []byte) error {
	if len(data) > MaxAttachment {
		return fmt.Errorf("%s: an attachment is at most %d MiB", name, MaxAttachment>>20)
	}
	if llm.IsImageType(http.DetectContentType(data)) {
		image, err := llm.ReadImage(bytes.NewReader(data))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		input.Images = append(input.Images, image)
		return nil
	}
	f, known := formatOf(name)
	if !known {
		f.read = readText
	}
	doc, err := f.read(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	input.Quoted = strings.TrimSpace(input.Quoted + "\n\n[" + name + "]\n" + doc.Text)
	return nil
}
