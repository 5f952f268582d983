"""Which text a recording takes for a source file: the compiled one, or none."""

import os
import re
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from kernel_features import unshared
from recording import launch, ready, record_samples
from support import CGATTACH, NOBODY, cgattach, need, report, run
from terminal import Terminal

PROGRAM = """#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (argc > 1 && (chdir(argv[1]) != 0 || puts("ready") < 0 || fflush(stdout) != 0))
        return 1;
    while (argc > 1 || clock() < 150000) for (volatile int i = 0; i < 1000000; i++); /* MARK */
}
"""
# Has code on each line that PROGRAM does, so that only columns tell them apart.
OTHER = "".join(f"static int variable_{n} = {n}; /* OTHER */\n" for n in range(40))
SPIN = "for (volatile long i = 0; i < 300000000; i++);"


def write(path, text, age_s=3600):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    os.utime(path, (time.time() - age_s,) * 2)


def compile_in(directory, compiled_as, *words, compiler="gcc"):
    need(compiler)
    run(compiler, "-g", f"-ffile-prefix-map={Path(directory).resolve()}={compiled_as}", *words,
        cwd=directory)


def project(name, compiled_as=".", *flags, compiler="gcc"):
    """Builds NAME/bin/app from NAME/src/main.c, whose hot line has NAME in a comment."""
    write(f"{name}/src/main.c", PROGRAM.replace("MARK", name))
    Path(name, "bin").mkdir()
    compile_in(name, compiled_as, *flags, "src/main.c", "-o", "bin/app", compiler=compiler)
    return Path(name, "bin/app").resolve()


def source_rows(function, *options):
    rows = report("--view", "source", "--function", function, *options)["rows"]
    assert rows, f"no rows for {function}"
    return rows


def hot_line(function="main", *options):
    return max(source_rows(function, *options), key=lambda row: row["self"])


def listing(function="main", *options):
    return cgattach("report", "--view", "source", "--function", function, *options).stdout


def launch_in(directory, program, *options):
    launch(*options, "--", "env", "-C", directory, program)


def saved_texts():
    with closing(sqlite3.connect("cgattach.cgp")) as profile:
        return [path for (path,) in profile.execute("SELECT path FROM files WHERE text NOT NULL")]


@pytest.mark.parametrize("compiled_as", [
    ".", "/proc/self/cwd", "/proc/thread-self/cwd", "/proc/1/task/1/cwd",
    "/proc/self/root/proc/self/cwd", "/proc/self/root{}"])
def test_directory_is_the_targets(start, compiled_as):
    home = Path("real").resolve()
    program = project("real", compiled_as.format(home)).rename("app").resolve()
    write("elsewhere/src/main.c", PROGRAM.replace("MARK", "ours"))
    target = ready(start(program, ".", cwd=home))
    os.chdir("elsewhere")
    record_samples(start, target.pid, 20)
    row = hot_line()
    assert "/* real */" in row["source"] and not row["stale"]
    assert row["file"] == f"{home}/src/main.c"
    assert f"{home}/src/main.c\n" in cgattach("export", "--format", "callgrind").stdout


def test_map_applies_to_the_path_that_is_shown():
    launch("--", project("real"))
    option = f"--source-map={Path('real').resolve()}=/moved"
    assert hot_line("main", option)["file"] == "/moved/src/main.c"
    assert "matches no source" not in listing("main", option)


def test_lines_without_a_declaration_or_text():
    need("gcc")
    write("main.s", '.file 1 "gone.c"\n.globl main\n.type main, @function\nmain: .loc 1 7\n'
          "mov $300000000, %eax\n1: dec %eax\njnz 1b\nret\n.size main, . - main\n")
    run("gcc", "-g", "main.s")
    launch("--", "./a.out")
    assert hot_line()["line"] == 7 and "try --source-map" in listing()


def test_daemon_that_left_its_directory(start):
    record_samples(start, ready(start(project("real", "/proc/self/cwd"), "/")).pid, 20)
    assert "/* real */" in hot_line()["source"]


@pytest.mark.parametrize("compiled_as, source", [
    ("/proc/self/cwd", "../src/main.c"), (".", "../src/main.c"), (".", "{}/src/main.c")])
def test_build_outside_the_sources(compiled_as, source):
    home = Path("real").resolve()
    write("real/src/main.c", PROGRAM.replace("MARK", "real"))
    Path("real/build").mkdir()
    mapped = home / "build" if source.startswith("..") else home
    run("gcc", "-g", f"-ffile-prefix-map={mapped}={compiled_as}", source.format(home),
        cwd="real/build")
    launch("--", "real/build/a.out")
    assert hot_line()["file"] == f"{home}/src/main.c" and "/* real */" in hot_line()["source"]


@pytest.mark.parametrize("flags", [[], ["-gno-column-info"]])
def test_file_of_the_same_name_beside_a_foreign_program(flags):
    program = project("vendor", ".", *flags)
    shutil.rmtree("vendor/src")
    write("src/main.c", OTHER)
    launch("--", program)
    assert hot_line()["line"] == 7 and "src/main.c" not in saved_texts()


@pytest.mark.parametrize("text", ["// another\n// project\n", OTHER], ids=["short", "long"])
def test_another_file_at_the_absolute_path(text):
    program = project("real", Path("real").resolve())
    write("real/src/main.c", text)
    launch("--", program)
    assert "differs from what was compiled, by its lines" in listing()


def test_build_that_preprocesses_separately():
    launch("--", project("real", Path("real").resolve(), "-save-temps"))
    assert "/* real */" in hot_line()["source"]


def test_header_with_too_little_code_to_tell():
    write("real/src/step.h",
          'static inline void step(void) { __asm__("pause; pause; pause"); } /* real */\n')
    write("real/src/main.c", '#include "step.h"\nint main(void) {\n'
                             "    for (long i = 0; i < 5000000; i++) step();\n}\n")
    compile_in("real", ".", "-O2", "-gno-inline-points", "-gno-statement-frontiers", "src/main.c")
    launch("--", "real/a.out")
    assert "/* real */" in hot_line("step")["source"]


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests do not run as root")
@pytest.mark.parametrize("owner", [0, NOBODY["user"]])
@pytest.mark.parametrize("closed, mode, groups, is_saved", [
    ("src", 0o700, [], False), ("src", 0o750, [], False), ("src", 0o750, [0], True),
    ("src/main.c", 0o600, [], False)])
def test_root_saves_only_what_the_target_can_read(start, owner, closed, mode, groups, is_saved):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        program = project(home)
        os.chown(program, owner, 0)
        os.chmod(Path(home, closed), mode)
        target = ready(start(program, "/", **{**NOBODY, "extra_groups": groups}))
        record_samples(start, target.pid, 20)
        assert bool(hot_line()["source"]) == is_saved
        assert ("user cannot read" in listing()) != is_saved
        assert hot_line("main", f"--source-map=.={home}")["source"]


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests do not run as root")
@pytest.mark.parametrize("owner, is_linked, is_saved", [
    (0, False, True), (0, True, False), (NOBODY["user"], False, False)])
def test_service_built_in_a_private_directory(start, owner, is_linked, is_saved):
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        program = project(home, home)
        os.chown(program, owner, 0)
        os.chmod(Path(home, "src"), 0o700)
        if is_linked:
            Path(home, "src").rename(Path(home, "private"))
            Path(home, "src").symlink_to("private")
        target = ready(start(program, "/", **NOBODY))
        record_samples(start, target.pid, 20)
        assert bool(hot_line()["source"]) == is_saved


def test_rust_with_a_relative_path():
    need("rustc")
    write("real/src/main.rs", "fn main() {\n    let mut i = 0;\n"
                              "    while i < 300000000 { i += 1 } // real\n}\n")
    run("rustc", "-g", f"--remap-path-prefix={Path('real').resolve()}=.", "src/main.rs", cwd="real")
    launch("--", "real/main")
    assert "// real" in hot_line("main::main")["source"]


def test_edit_that_moves_lines():
    program = project("real", Path("real").resolve())
    write("real/src/main.c", "int one_more;\n" + PROGRAM, age_s=-5)
    launch("--", program)
    assert hot_line()["stale"] and not hot_line()["source"]
    assert "main.c is not what was compiled" in listing()


def test_two_texts_that_fit_are_both_refused():
    program = project("real")
    write("twin/src/main.c", PROGRAM)
    launch_in("twin", program)
    assert not hot_line()["source"]
    assert re.search("may be .*twin/src/main.c or .*real/src/main.c", listing().replace("\n", " "))
    assert "/* real */" in hot_line("main", "--source-map=.=real")["source"]


def test_children_of_two_projects():
    names = ["one", "two"]
    for name in names:
        project(name).rename(f"{name}/bin/{name}")
    launch("--children", "--", "sh", "-c", "one/bin/one; two/bin/two")
    cgattach("merge", "-o", "sum.cgp", "cgattach.cgp")
    for file in "cgattach.cgp", "sum.cgp":
        hot = [row for row in source_rows("main", file) if row["line"] == 7]
        assert sorted(row["module"] for row in hot) == names
        for row in hot:
            assert f"/* {row['module']} */" in row["source"]
            assert row["file"] == os.path.abspath(f"{row['module']}/src/main.c")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("calls", ["theirs(); ours();", "ours(); theirs();"])
def test_static_library_with_a_path_of_the_program(compiler, calls):
    write("lib/src/util.c", f"void theirs(void)\n{{\n      {SPIN}\n}}\n")
    write("app/src/util.c", f"void theirs(void);\nvoid ours(void) {{\n\t{SPIN} /* app */\n}}\n"
                            f"int main(void) {{ {calls} }}\n")
    compile_in("lib", ".", "-c", "src/util.c", compiler=compiler)
    compile_in("app", ".", "src/util.c", "../lib/util.o", compiler=compiler)
    launch("--", "app/a.out")
    assert "/* app */" in hot_line("ours")["source"]
    assert hot_line("theirs")["line"] == 3
    assert not any(row["source"] for row in source_rows("theirs"))


def test_container_with_its_own_directory():
    program = project("real", "/proc/self/cwd").rename("app").resolve()
    write("work/src/main.c", PROGRAM.replace("MARK", "host"))
    launch("--", *unshared("--mount"), "sh", "-c",
           f"mount --bind real work && cd work && exec {program}")
    assert "/* real */" in hot_line()["source"]
    with Terminal(width=110, VISUAL="false") as terminal:
        terminal.start(CGATTACH, "view")
        terminal.wait_for("q quit")
        terminal.expect("e", "Not on this machine")


@pytest.mark.parametrize("flags", [[], ["-fno-integrated-as"], ["-gsplit-dwarf"]])
def test_md5_wins_over_a_newer_time(flags):
    program = project("real", ".", "-gdwarf-5", *flags, compiler="clang")
    os.utime("real/src/main.c", (time.time() + 5,) * 2)
    write("twin/src/main.c", PROGRAM)
    launch_in("twin", program)
    assert "/* real */" in hot_line()["source"] and not hot_line()["stale"]


def test_md5_that_differs():
    home = Path("real").resolve()
    program = project("real", home, "-gdwarf-5", compiler="clang")
    shutil.copytree("real", "kept", copy_function=shutil.copy)
    write("real/src/main.c", PROGRAM)
    write("twin/src/main.c", PROGRAM)
    wrong, right = f"--source-map={home}=twin", f"--source-map={home}=kept"
    launch(wrong, "--", program)
    for options in [], [wrong]:
        assert not hot_line("main", *options)["source"]
        assert "differs from what was compiled, by its MD5" in listing("main", *options)
    os.utime("kept/src/main.c", (time.time() + 5,) * 2)
    assert "/* real */" in hot_line("main", right)["source"]
    assert not hot_line("main", right)["stale"] and "compiled" not in listing("main", right)
    with Terminal(width=110) as terminal:
        terminal.start(CGATTACH, "view")
        terminal.wait_for("q quit")
        terminal.expect("Enter", "by its MD5")


@pytest.mark.parametrize("compiled_as", [".", "/proc/self/cwd"])
def test_readers_do_not_look_in_their_own_directory(compiled_as):
    program = project("real", compiled_as)
    shutil.rmtree("real/src")
    launch("--", program)
    write("src/main.c", PROGRAM)
    assert "The text was not found" in listing()
    with Terminal(width=110, VISUAL="false") as terminal:
        terminal.start(CGATTACH, "view")
        terminal.wait_for("q quit")
        terminal.expect("e", "Its directory is not known")


def script(name, text):
    need("node")
    write(name, text, age_s=0)
    launch("--", "node", "--perf-basic-prof", "--interpreted-frames-native-stack", name)
    Path(f"/tmp/perf-{report('--view', 'threads')['rows'][0]['pid']}.map").unlink()


def js_function(name):
    return f"function {name}() {{\n  for (let i = 0; i < 2e8; i++); // in {name}\n}}\n{name}();\n"


@pytest.mark.parametrize("name", ["a b/c %20é.cjs", "a b/c %20#é.mjs"])
def test_node_script(name):
    script(name, "// one\r// two\u2028\r\n/* \U0001f600 */ " + js_function("hot"))
    first, second = source_rows("hot")[:2]
    assert (first["line"], first["file"], first["stale"]) == (4, os.path.abspath(name), 0)
    assert "function hot()" in first["source"] and "// in hot" in second["source"]


def test_node_function_that_is_not_in_its_file():
    rewritten = js_function("rewritten").replace("\n", "\\n")
    script("app.js", f'require("vm").runInThisContext("{rewritten}", __filename);\n'
           + js_function("hot"))
    assert "// in hot" in listing("hot")
    assert source_rows("hot")[0]["file"] == os.path.abspath("app.js")
    assert "differs from what was compiled" in listing("rewritten")


# A comment with each kind of line end, and then the program.
LINE_ENDS = {
    "a.c": (["gcc", "-g"], "main", f"/* a\rb\r\nc\n\rd\r\r\n*/\rint main(void)\r{{\r{SPIN}\r}}\r"),
    "b.c": (["clang", "-g"], "main", f"/* a\rb\r\nc\n\rd\r\r\n*/\rint main(void)\r{{\r{SPIN}\r}}"),
    "c.d": (["gdc", "-g"], "D main",
            "/* a\rb\r\nc\u2028d */\rvoid main()\r{\rfor (long i = 0; i < 300000000; i++) {}\r}\r"),
    "d.rs": (["rustc", "-g"], "d::main",
             "/* a\rb\r\nc\n\r*/\r\nfn main() {\r\n"
             "let mut i = 0; while i < 300000000 { i += 1 }\n}"),
    "e.f90": (["gfortran", "-g"], "spin",
              "! a\r! b\r\ncall spin\nend\nsubroutine spin\r\n"
              "do i = 1, 300000000; end do\r\nend\n"),
}


@pytest.mark.parametrize("name", LINE_ENDS)
def test_line_ends(name):
    command, function, text = LINE_ENDS[name]
    need(command[0])
    write(name, text)
    run(*command, name, "-o", "app")
    launch("--", "./app")
    (line,) = [line for line in re.split("[\r\n]", text) if "300000000" in line]
    assert hot_line(function)["source"] == line
