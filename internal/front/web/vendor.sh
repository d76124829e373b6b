#!/bin/sh
# Makes page/vendor anew from npm. Only an upgrade of these libraries needs it; go build does not.
set -eu
out=$(cd "$(dirname "$0")" && pwd)/page/vendor
cd "$(mktemp -d)"
npm install --silent --prefix . preact@11.3.0 htm@3.1.1 marked@18.4.5 d3-force@3.0.0 d3-zoom@3.0.0 d3-selection@3.0.0
bundle() { echo "$2" | npx --yes esbuild --bundle --minify --format=esm --legal-comments=none >"$out/$1.js"; }
bundle preact 'export { render } from "preact"; export { useState, useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks"; export { html } from "htm/preact";'
bundle marked 'export { Lexer } from "marked";'
bundle force 'export { forceSimulation, forceLink, forceManyBody, forceX, forceY } from "d3-force";'
bundle zoom 'export { zoom, zoomIdentity } from "d3-zoom"; export { select } from "d3-selection";'
for licence in node_modules/*/LICENSE*; do
	printf '== %s ==\n\n%s\n\n' "$(basename "$(dirname "$licence")")" "$(cat "$licence")"
done >"$out/LICENSES.txt"
