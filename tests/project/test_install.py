"""Each way to install gives a program that works away from the checkout; and the completions."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from support import BUILD, CGATTACH, ROOT, SANITIZED, build, need, run
from terminal import Terminal

COMPLETIONS = ROOT / "scripts" / "completions"
packaging = pytest.mark.skipif(SANITIZED, reason="a sanitized build is not for shipping")


def make(*words):
    """With the build as it is: other tests are running it."""
    kept = ["all", BUILD / "libcgattach.a", BUILD / "src" / "cli" / "main.o"]
    run("make", "-C", ROOT, *(f"--old-file={each}" for each in kept), f"BUILD={BUILD}", *words,
        env={**os.environ, "MAKEFLAGS": ""})


def assert_profiles(*program):
    run(*program, "-q", "--count", "light", "--", shutil.copy(build("shares.c"), "./shares"), 0.2)
    assert re.search(r"shares\.c:\d+", run(*program, "report", "--view", "lines").stdout)


def test_install():
    staged = Path("a stage").resolve()
    make("install", "PREFIX=/opt/x", f"DESTDIR={staged}")
    prefix = staged / "opt" / "x"
    for installed, source in [
            ("man/man1/cgattach.1", ROOT / "docs" / "cgattach.1"),
            ("bash-completion/completions/cgattach", COMPLETIONS / "cgattach.bash"),
            ("zsh/site-functions/_cgattach", COMPLETIONS / "cgattach.zsh")]:
        assert (prefix / "share" / installed).read_text() == source.read_text()
    assert_profiles(prefix / "bin" / "cgattach")


def test_install_under_a_tilde_that_the_shell_left(monkeypatch):
    monkeypatch.setenv("HOME", str(Path("my home").resolve()))
    make("install", "PREFIX=~/.local")
    assert Path("my home/.local/bin/cgattach").exists()


@packaging
def test_static():
    make("static")
    program = shutil.copy(BUILD / "static" / "cgattach", "./copy")
    assert "no dynamic section" in run("readelf", "--dynamic", program).stdout
    assert_profiles("env", "-i", program)


@packaging
def test_deb():
    need("dpkg-deb", "dpkg-shlibdeps")
    make("deb")
    version = run(CGATTACH, "--version").stdout.split()[1]
    package = BUILD / f"cgattach_{version}_amd64.deb"
    assert "libunwind8" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")
    assert gzip.open("root/usr/share/man/man1/cgattach.1.gz").read(12) == b".TH CGATTACH"
    assert Path("root/usr/share/zsh/vendor-completions/_cgattach").exists()
    assert_profiles("root/usr/bin/cgattach")


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", f"source '{COMPLETIONS}/cgattach.bash'"),
    ("zsh -f", "fpath+=$PWD; autoload compinit; compinit -uD"),
], ids=["bash", "zsh"])
def test_completion(shell, setup):
    need(shell.split()[0])
    shutil.copy(COMPLETIONS / "cgattach.zsh", "_cgattach")
    Path("unique.cgp").touch()
    with Terminal(width=200, HOME=BUILD, PATH=f"{BUILD}:{os.environ['PATH']}") as terminal:
        terminal.type(f"exec {shell}\r{setup}; echo set$((1 + 1))\r")
        terminal.wait_for("set2")
        for typed, completed in [("rep", "report"),
                                 ("--chil", "--children"),
                                 ("--unwind sn", "--unwind snapshot"),
                                 ("--event page", "--event page-faults"),
                                 ("-F 99 -- sha256s", "-F 99 -- sha256sum"),
                                 ("report --view bott", "report --view bottom-up"),
                                 ("report --format=js", "report --format=json"),
                                 ("export --format sp", "export --format speedscope"),
                                 ("view --metric cp", "view --metric cpu"),
                                 ("view --metric live", "view --metric live-bytes"),
                                 ("view uniq", "view unique.cgp"),
                                 ("compare --fail", "compare --fail-above"),
                                 ("ctl 1 res", "ctl 1 resume")]:
            terminal.type(f"cgattach {typed}\t")
            terminal.wait_for(f"cgattach {completed}")
            terminal.press("C-u")
        terminal.type("~/cgattach mer\t")
        terminal.wait_for("~/cgattach merge")
