#!/bin/sh
# Records tests/targets/store.cpp, and replaces the README's screens with what the browser shows.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'terminal kill-server 2>/dev/null || true; rm -r "$work"' EXIT

terminal() {
	tmux -u -f /dev/null -S "$work/socket" "$@"
}

# usage: capture NAME TEXT. Once TEXT is on the screen, puts that in the block "text NAME".
capture() {
	tries=100
	until terminal capture-pane -p >screen && grep -qF "$2" screen; do
		tries=$((tries - 1))
		[ "$tries" -gt 0 ] || { echo "$0: the $1 screen never showed '$2'" >&2 && exit 1; }
		sleep 0.1
	done
	awk -v opening="\`\`\`text $1" '
		/^```$/ { inside = 0 }
		!inside { print }
		$0 == opening { inside = 1; while ((getline line <"screen") > 0) if (line != "") print line }
	' "$root/README.md" >README.md
	cp README.md "$root/README.md"
}

make -s -C "$root"
cd "$work"
cp "$root/tests/targets/store.cpp" .
g++ -O2 -g -pthread -fdebug-prefix-map="$work=/src" store.cpp -o store
"$root/build/cgattach" --no-tui --source-map "/src=$work" -- ./store 3 2>/dev/null
terminal new-session -d -x 96 -y 24 env LC_ALL=C.UTF-8 "$root/build/cgattach" view \; set status off

capture overview "Longest stalls"
terminal send-keys c Enter
capture source "Callers"
terminal send-keys 6
capture timeline "idle threads"
