// Package document takes the text out of HTML, PDF and DOCX files. Its errors
// speak of the file as "it", so that a caller can put a name in front.
package document

import "fmt"

// maxText is the most text that one document may give: some thirty thousand pages.
const maxText = 64 << 20

// A refusal is an error already worded for the user. Deep code may panic with one.
type refusal string

func (r refusal) Error() string { return string(r) }

const errTooBig = refusal("it unpacks to more than Weft reads in one document; split it into smaller files")

// survive, when deferred, turns a parser's panic into an error, and words the parser's errors.
func survive(err *error, format string) {
	failure := recover()
	if failure == nil && *err != nil {
		failure = *err
	}
	if worded, ok := failure.(refusal); ok {
		*err = worded
	} else if failure != nil {
		*err = fmt.Errorf("it is not readable as %s (%.100q); open it and save a new copy", format, fmt.Sprint(failure))
	}
}
