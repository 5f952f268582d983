#!/bin/sh
# Installs from conda-forge the language runtimes that tests and benchmarks profile, and that are
# not there yet. Each gets a folder in build/runtimes.
set -eu

root=$(dirname "$0")/../build/runtimes

install() {
	name=$1
	shift
	[ ! -e "$root/$name/installed" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "$0: micromamba is not installed" >&2
		exit 1
	fi
	mkdir -p "$root"
	micromamba create --quiet --yes --prefix "$(realpath "$root")/$name" \
		--override-channels --channel conda-forge "$@" >/dev/null
	touch "$root/$name/installed"
}

for version in 3.9 3.10 3.11 3.13; do
	install "python-$version" "python=$version"
done
for version in 3.12 3.14; do
	install "python-$version" "python=$version" numpy
done
for version in 1.10 1.12; do
	install "julia-$version" "julia=$version"
done
for version in 1.18 1.26; do
	install "go-$version" "go-nocgo=$version"
done
install py-spy py-spy
