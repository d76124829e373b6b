#!/bin/sh
# Runs a program in a tmux of its own, takes the steps given, and prints the screen.
set -eu
dir=$(mktemp -d)
t() { (cd "$dir" && tmux -u -S socket -f /dev/null "$@"); }
screen() { t capture-pane -p -J -S -200 | sed 's/ *$//' | cat -s; }
trap 't kill-server 2>/dev/null || true; rm -rf "$dir"' EXIT

t new-session -d -x 120 -y 40 -c "$PWD" sh -c "trap : INT; $1"'
echo "[exit $?]"; sleep 600'
shift
while [ $# -gt 0 ]; do
	case $1 in
	wait)
		tries=200
		until screen | grep -Eq -- "$2"; do
			tries=$((tries - 1))
			[ $tries -gt 0 ] || { screen; echo "[never saw: $2]"; exit 1; }
			sleep 0.1
		done
		;;
	line) printf '%s\n' "$2" | t load-buffer - && t paste-buffer -d ;;
	keys) set -f && t send-keys $2 ;;
	sleep) sleep "$2" ;;
	show) echo "[$2]" && screen ;;
	*) echo "$1 is not a step: wait, line, keys, sleep or show" >&2 && exit 2 ;;
	esac
	shift 2
done
sleep 0.2
screen
