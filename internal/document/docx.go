package document

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"strings"
)

// maxXML is the most that one part of a DOCX file may unpack to.
const maxXML = 128 << 20

// DOCX returns the paragraphs of a Word document, empty ones too, and then
// those of its footnotes and endnotes. Tracked changes count as accepted.
func DOCX(data []byte) (paragraphs []string, err error) {
	defer survive(&err, "DOCX")
	if bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return nil, refusal("it has a password or is in Word's old format; save a copy as DOCX without a password")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	for _, pattern := range []string{"word/document*.xml", "word/footnotes.xml", "word/endnotes.xml"} {
		for _, file := range archive.File {
			if matched, _ := path.Match(pattern, strings.ToLower(file.Name)); matched {
				if paragraphs, err = appendParagraphs(paragraphs, file); err != nil {
					return nil, err
				}
				break
			}
		}
		if paragraphs == nil {
			return nil, errors.New("no body")
		}
	}
	return paragraphs, nil
}

func appendParagraphs(paragraphs []string, file *zip.File) ([]string, error) {
	if file.UncompressedSize64 > maxXML { // archive/zip holds a file to its stated size
		return nil, errTooBig
	}
	part, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer part.Close()
	var text strings.Builder
	var inText bool
	// ignoring is the depth of the element whose content is left out, or 0.
	var depth, ignoring int
	for decoder := xml.NewDecoder(part); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return paragraphs, nil
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > 1000 {
				return nil, errors.New("nested too deeply")
			} else if ignoring > 0 {
				continue
			}
			switch token.Name.Local {
			case "t":
				inText = true
			case "tab":
				text.WriteByte('\t')
			case "br", "cr", "txbxContent":
				text.WriteByte('\n')
			case "noBreakHyphen":
				text.WriteByte('-')
			case "pPr", "del", "moveFrom", "Fallback": // tab stops, removed text, and the second copy of a text box
				ignoring = depth
			}
		case xml.CharData:
			if inText {
				text.Write(token)
			}
		case xml.EndElement:
			if token.Name.Local == "p" && ignoring == 0 {
				paragraphs = append(paragraphs, text.String())
				text.Reset()
			}
			if depth--; depth < ignoring {
				ignoring = 0
			}
			inText = false
		}
	}
}
