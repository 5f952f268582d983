#!/bin/sh
# Makes a Debian package of what `make install PREFIX=/usr DESTDIR=STAGE` has put in STAGE.
# usage: make-deb.sh STAGE OUTPUT-DIRECTORY      (`make deb` does both; it needs dpkg-dev)
set -eu
umask 022

stage=$(realpath "$1")
program=$stage/usr/bin/cgattach
version=$("$program" --version | cut -d ' ' -f 2)

strip "$program"
gzip -9n "$stage/usr/share/man/man1/cgattach.1"
# Debian's zsh does not look in site-functions under /usr.
mv "$stage/usr/share/zsh/site-functions" "$stage/usr/share/zsh/vendor-completions"

# dpkg-shlibdeps wants to be in a source package, though it reads nothing from it.
mkdir "$stage/DEBIAN" "$stage/debian" && touch "$stage/debian/control"
depends=$(cd "$stage" && dpkg-shlibdeps -O "$program")
rm -r "$stage/debian"

cat >"$stage/DEBIAN/control" <<CONTROL
Package: cgattach
Version: $version
Architecture: amd64
Maintainer: ${DEBEMAIL:-cgattach maintainers}
Installed-Size: $(du -sk "$stage/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Suggests: libdebuginfod1, graphviz
Section: devel
Priority: optional
Description: profiler that attaches to any running program
 It samples every thread with ptrace, counts and times calls, finds
 allocations and leaks, and shows the result in a terminal browser.
CONTROL
chmod -R u=rwX,go=rX "$stage"
dpkg-deb --root-owner-group --build "$stage" "$2"
