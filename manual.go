package weft

import "embed"

// manual is what the web page shows of the documentation.
//
//go:embed README.md docs/*.md
var manual embed.FS
