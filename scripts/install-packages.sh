#!/bin/sh
# Installs the Debian packages that cgattach needs, and that are not there yet.
# usage: install-packages.sh [build|test|lint|bench|fuzz]...    (default: build; each includes it)
set -eu

packages="gcc libc6-dev make pkg-config libunwind-dev libdwarf-dev libelf-dev libncurses-dev
	libglib2.0-dev libsqlite3-dev libiberty-dev libcapstone-dev libjansson-dev zlib1g-dev
	libzstd-dev liblzma-dev libdebuginfod-dev"

for group in "$@"; do
	case $group in
	build) ;;
	test)
		packages="$packages python3 python3-pytest python3-pytest-xdist tmux g++ clang lld mold llvm
			binutils musl-tools libjemalloc2 libomp-dev libboost-context-dev
			python3-numpy python3-greenlet libopenblas0-pthread ffmpeg zstd openssl
			gdc gfortran golang-go rustc dwz debuginfod iproute2 util-linux groff-base libc6-dbg
			python3.11-dbg sqlite3 xz-utils redis-server redis-tools postgresql linux-perf
			valgrind python3-jsonschema curl jq graphviz chromium zsh dpkg-dev
			libclang-rt-dev"
		# Node.js is often installed some other way.
		command -v node >/dev/null || packages="$packages nodejs"
		command -v npm >/dev/null || packages="$packages npm"
		;;
	lint) packages="$packages g++ clang-format clang-tidy shellcheck flake8" ;;
	bench)
		packages="$packages g++ python3 python3-pytest linux-perf python3.11-dbg sqlite3 tmux
			uftrace heaptrack redis-server redis-tools postgresql nginx wrk
			libpython3.11-testsuite stress-ng gdb python3-numpy libopenblas0-pthread ffmpeg zstd
			openssl"
		;;
	fuzz) packages="$packages g++ clang libclang-rt-dev llvm dwz xz-utils python3 python3-pytest" ;;
	*)
		echo "$0: unknown group '$group'; there are build, test, lint, bench and fuzz" >&2
		exit 2
		;;
	esac
done

missing=
for package in $packages; do
	dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
		missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# The tests start servers of their own, and the system's would only disturb their timing. So a
# service that comes with these packages is started neither now nor at boot. One that was there
# before is left alone, and so is an administrator's own policy.
new_services=
for service in redis-server postgresql nginx; do
	[ -e "/etc/init.d/$service" ] || new_services="$new_services $service"
done
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ] && [ ! -L $policy ]; then
	trap 'as_root rm -f $policy' EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
	as_root chmod 755 $policy
fi

as_root apt-get update -qq
# shellcheck disable=SC2086 # one word a package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
for service in $new_services; do
	[ ! -e "/etc/init.d/$service" ] || as_root update-rc.d "$service" disable
done
