#!/bin/sh
# Prints the words of a .vtt or .srt file, without times, tags and repeated lines.
set -eu
tr -d '\r' <"$1" | awk '
/-->/ { cue = 1; next }
/^$/ { cue = 0 }
cue { gsub(/<[^>]*>/, ""); if ($0 ~ /[^ ]/ && $0 != last) { print; last = $0 } }'
