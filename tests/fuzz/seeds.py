"""Valid inputs for each harness to start from. They are made in the current directory."""

import contextlib
import lzma
import sqlite3
import struct
import zlib
from itertools import cycle
from pathlib import Path

import julia_seeds
import profiles
from go_image import go
from support import TARGET_FLAGS, build, cgattach, run, source_of
from symbolizing import sections

MEMORY_ADDRESS = 0x10000000
COMPANION = b"\n--companion--\n"
CHOICES = [bytes([use, metric, flags]) for use in range(7)
           for metric, flags in [(0, 0), (2, 0x21), (3, 0x92), (5, 0x40)]]


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def string(text):
    return words(len(text) + 1) + text + b"\0"


def compiled(source, *flags, compiler="gcc"):
    """A library without the usual padding and start-up code, so that most changes hit a table."""
    run(compiler, "-O2", *TARGET_FLAGS, "-fPIC", "-shared", "-nostdlib", "-w", *flags,
        "-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16", source_of(source),
        "-o", "module")
    return Path("module").read_bytes()


def changed(*options):
    """The last library, after objcopy."""
    run("objcopy", *options, "module", "changed")
    return Path("changed").read_bytes()


def with_section(name, contents):
    Path("section").write_bytes(contents)
    return changed("--strip-all", "--add-section", f"{name}=section")


def go_table(text_start):
    """Two functions. A real table would be most of a megabyte."""
    names, values = b"main.main\0runtime.asyncPreempt\0\0", bytes([0, 2, 4, 16, 8, 15, 4, 0])
    header = struct.pack("<II8Q", 0xfffffff1, 0x8010000, 2, 0, text_start, 72, 0, 0, 104, 112)
    records = [struct.pack("<5I24x", start, name, 0, 0, 1) for start, name in [(0, 0), (16, 10)]]
    return header + names + values + struct.pack("<5I", 0, 20, 16, 64, 32) + b"".join(records)


def elf():
    yield compiled("pads.cpp", "-c")
    yield compiled("flow.c")
    yield compiled("kinds.s")
    yield compiled("shapes.c")
    yield compiled("openmp_later.c")
    yield compiled("pads.cpp", "-fcf-protection", "-Wl,-z,ibtplt")
    yield compiled("library.c", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    yield compiled("library.c", "-g", "-gz", "-fno-asynchronous-unwind-tables")
    image = compiled("pads.cpp")
    yield image
    yield image[:0x28] + bytes(8) + image[0x30:0x3c] + bytes(4) + image[0x40:]  # no sections
    yield with_section(".gnu_debugdata", lzma.compress(image, preset=0))
    yield with_section(".gopclntab", go_table(sections("module")[".text"][0]))
    Path("moduledata").write_bytes(bytes(184))
    Path("section").write_bytes(go_table(0))
    yield changed("--strip-all", "--add-section", ".gopclntab=section",
                  "--add-section", ".go.module=moduledata")


def dwarf():
    for compiler in ["gcc", "clang"]:
        for version in ["-gdwarf-4", "-gdwarf-5"]:
            yield compiled("pads.cpp", version, compiler=compiler)
            yield compiled("places_other.c", version, "-ffunction-sections", compiler=compiler)
            for stale in Path().glob("*.dwo"):
                stale.unlink()
            image = compiled("pads.cpp", version, "-gsplit-dwarf", compiler=compiler)
            if compiler == "clang":
                run("llvm-dwp", *Path().glob("*.dwo"), "-o", "module.dwp")
                yield image + COMPANION + Path("module.dwp").read_bytes()
    yield compiled("twins.c", "-g", "-ffunction-sections", "-fuse-ld=lld",
                   "-Wl,--icf=all,-Bsymbolic")
    yield compiled("twins_gcc.c", "-g", "-fno-semantic-interposition")
    yield compiled("names.cpp", "-g1")
    yield compiled("pads.cpp", "-g", "-flto")
    yield compiled("coroutines.cpp", "-g", "-std=c++20")
    yield compiled("openmp_later.c", "-g")
    image = compiled("pads.cpp", "-g")
    for method in ["zlib-gnu", "zstd"]:
        yield changed(f"--compress-debug-sections={method}")
    link = b"module.dwp\0\0" + struct.pack("<I", zlib.crc32(image))
    yield with_section(".gnu_debuglink", link) + COMPANION + image
    for form in [[], ["--dwarf-5"]]:
        for name in ["module", "sibling"]:
            Path(name).write_bytes(image)
        run("dwz", *form, "-m", "module.dwp", "module", "sibling")
        yield Path("module").read_bytes() + COMPANION + Path("module.dwp").read_bytes()


def instructions():
    image = compiled("flow.c")
    _, offset, size = sections("module")[".text"]
    return [image[at:at + 64] for at in range(offset, offset + size, 64)]


def code():
    return [b"\0\x20" + piece for piece in instructions()]


def compiled_code():
    """A switch by a table of offsets, with a call in one case."""
    switch = bytes.fromhex("554889e5 488d0d15000000 486304b9 4801c8 ffe0"
                           "48ffc7 ffd6 4889f8 5d c3 9090")
    return [bytes([1, 32]) + switch + struct.pack("<3i", -12, -9, -4),
            *(bytes([1, 64]) + piece for piece in instructions())]


def finisher():
    return [bytes([20, 136, 0]) + words(*[0] * 16, 136 + 2 * 56, *[1] * 14)]


def linked(**objects):
    """Lays objects out 64 bytes apart. Each is a list of numbers, bytes, and the names of others,
    which stand for the address of that object's third word."""
    places = {name: MEMORY_ADDRESS + 64 * i + 16 for i, name in enumerate(objects)}
    return b"".join(b"".join(part if isinstance(part, bytes) else words(places.get(part, part))
                             for part in parts).ljust(64, b"\0") for parts in objects.values())


def julia_types():
    """A tuple of a Union, a UnionAll, a NamedTuple, a Vararg, a number and itself."""
    def tagged(tag, *fields):
        return [0, tag << 4, *fields]
    return linked(
        tuple=tagged(2, "tuple_name", 0, "elements"), tuple_name=tagged(0, "Tuple", "core"),
        elements=tagged(9, 5, "union", "union_all", "named", "vararg", "tuple"),
        core=tagged(8, "Core", "core"), union=tagged(4, "bottom", "array"), bottom=tagged(1),
        union_all=tagged(3, "variable", "array"), variable=tagged(6, "Core", "bottom", "tuple"),
        array=tagged(2, "array_name", 0, "pair"), array_name=tagged(0, "Array", "core"),
        pair=tagged(9, 2, "variable", "one"), one=tagged(16, 1), vararg=tagged(5, "one", 0),
        named=tagged(2, "named_name", 0, "fields"), named_name=tagged(0, "NamedTuple", "core"),
        fields=tagged(9, 2, "names", "array"), names=tagged(0, "Core", "Array"),
        **{name: tagged(7, 0, 0, 0, name.encode())
           for name in ("Tuple", "Core", "Array", "NamedTuple")})


def d_types():
    """An array of structs."""
    def kind(name):
        return {f"{name}_vtable": [0, 0, f"{name}_class"],
                f"{name}_class": [0] * 6 + [len(name) + 9, f"{name}_text"],
                f"{name}_text": [0, 0, b"TypeInfo_" + name.encode()]}
    return linked(array=["Array_vtable", 0, "struct"], mangled=[0, 0, b"S1a1B"],
                  struct=[0, 0, "Struct_vtable", 0, 5, "mangled"],
                  **kind("Array"), **kind("Struct"))


def memory():
    image = compiled("kinds.s")
    header = struct.pack("<16sII3Q6I32x", b"cgattach probes", 1, 8192, MEMORY_ADDRESS, 1, 1,
                         104, 2, 136, 1, 168, len(image))
    marks = struct.pack("<QIHHQIHH", 0x1000, 500, 0, 2, 0x1004, 1500, 8, 0)
    yield header + marks + struct.pack("<QQIB11x", 0x1000, 0x1000, 0, 5) + image
    yield words(1, 0, MEMORY_ADDRESS + 24, 0, 0, MEMORY_ADDRESS + 56, len(image)) + image
    yield from (image, julia_types(), d_types())
    # The loader's r_debug, and a library in its list.
    yield (words(2, MEMORY_ADDRESS + 48, 0, 0, 0, 0) +
           words(MEMORY_ADDRESS, MEMORY_ADDRESS + 88, 0, 0, 0) + b"/bin/sh\0")
    # The thread control blocks of glibc and musl.
    yield words(MEMORY_ADDRESS, 4096, MEMORY_ADDRESS, *[1] * 207, 4096, MEMORY_ADDRESS)
    yield words(MEMORY_ADDRESS, *[4096] * 5, *[1] * 5, MEMORY_ADDRESS + 4096, 4096)


def julia():
    for is_new in (False, True):
        yield julia_seeds.seed(is_new, compiled("kinds.s", "-c"))


def gc():
    """Counters that rise, at addresses; and at offsets in an interpreter, which lies at +16."""
    states = b"".join(words(MEMORY_ADDRESS + 16, tick, 0, *[tick] * 9, tick % 2, 9 * tick, 0, 0)
                      for tick in range(4))
    places = [[MEMORY_ADDRESS + at for at in (8, 24, 104, 96)], [MEMORY_ADDRESS, 0, 80, 0]]
    return [struct.pack("<B4I", language, *variables) + states
            for language in range(4) for variables in places]


def shm():
    def moment(serial):
        timer = words(serial, 0, 0, 9, 9, 9, 1, 9, 0, 1)
        parts = [words(1, 0, 0, 0, 5, 4),
                 words(1, 0, 0x1000, 64, 144, 1) + words(0, 64) + bytes(80), words(3), words(4),
                 timer, words(64, 1), struct.pack("<IHH8x", 4096, 3, 0) + timer]
        return (struct.pack("<HQQB", 144, 64, 0, serial) +
                b"".join(bytes([len(part)]) + part for part in parts))
    return [moment(1) + moment(2)]


def bpf():
    return [struct.pack("<" + "HBBI" * 3, 0x20, 0, 0, 0, 0x15, 0, 0, 9, 6, 0, 0, 0x7fff0000)]


def messages():
    name, strings = string(b"main"), words(2) + string(b"") + string(b"f")
    arrays = [struct.pack("<6I", 0, 1, 1, 1, 1, 1), struct.pack("<4I", 4, 1, 1, 1), words(1, 2, 1)]
    bodies = [words(1, 2) + name + name + words(3) + name + words(4), name * 3,
              strings * 2 + b"".join(words(len(array)) + array for array in arrays),
              words(1, 2) + name + name + words(0)]
    return [struct.pack("<BI", kind, len(body) + 4) + body for kind, body in enumerate(bodies)]


def proc():
    yield from (Path("/proc/self", name).read_bytes()[:500] for name in ["stat", "maps", "syscall"])
    yield b"-\nse.exec_start  : 12.345678\n"
    yield b"sl\n 0: 0100007F:0050 " + b"0" * 32 + b":9C40 01 0:0 0:0 0 0 0 123 1\n"
    yield b"Num\n0: 2 0 10000 1 01 456 /run/a b\n"


def perf_map():
    return [b"10 20 f\n30 8 JS:*g file:///a b.js:3:4\n\f10 20 f\n18 30 LazyCompile:~ /x.js:1\n"]


def jitdump():
    """A function with lines and an unwind table, which then moves; then the file is begun anew."""
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 5) + body
    header = struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 1, 1, 0)
    lines = words(0x100, 2, 0x100, 3) + b"file:///a%20b.js\0" + words(0x104, 4) + b"\xff\0"
    table = bytes.fromhex("1400000000000000017a5200017810011b0c070890010000"
                          "100000001c000000d8ffffff0800000000410e10") + b"\1".ljust(20, b"\0")
    load = record(0, words(1, 0x100, 0x100, 8, 7) + b"JS:*f /a.js:1:2\0" + bytes(8))
    return [header + record(2, lines) + record(4, words(len(table), 20, 0) + table) + load
            + record(1, words(1, 0x104, 0x100, 0x104, 8, 7)) + b"--next--" + header + b"?" + load]


def timer():
    """A sample in the kernel, with 16 real bytes of stack in room for 32."""
    chain = [2 ** 64 - 128, 0xffffffff81000010, 0xffffffff81000020]
    words = [9, 5000, 1000, len(chain), *chain, 2, *range(17), 32, 1, 2, 3, 4, 16]
    return [b"".join(word.to_bytes(8, "little") for word in words)]


def source():
    return [b"/proc/self/cwd/a.c\n\1\5\2\2\fint f()\r{}\r\n",
            b"a.rs\n\ffn a() { b() }\nfn b() { // too\n b() }",
            "a.js\n\2\4\f\ufeff// é\u2028\U0001f600(x => 1)".encode()]


def kallsyms():
    return [b"0 A cpu\nf000 T _stext\nf010 t __pfx_f\nf020 t f.cold\nf040 T __x64_sys_newstat\n"
            b"f040 t __do_sys_newstat\nf080 T _etext\nffffffffffffff00 t g\t[bpf]\n"]


def names():
    return [b"_ZNSt6vectorIiSaIiEE9push_backERKi.isra.0.cold\nlibc*:*push_[a-z]ack",
            b"_ZN1AIiEFeqITk1CI1BETnT_Li3EEEDTclfL0p_EERKS0_Z1fvEUlTyS2_E_QrqXsr1DE1eNR1CE\nA::*",
            b"_Z2f1P12_Z2f1i.Frame.actor\nf1", b"_DThn16_1a1bFNkMDFZvZ1cMQh\n*",
            b"_RNvCs1234_7mycrate3foo\nfoo", b"_D4test3fooFiZv@@V1\n?", b"__m_MOD_p\nm::q",
            b"__pyx_fuse_0_2__pyx_pf_1a_2Bc_4__pyx_fuse_1f\na.*",
            b"<a::B<T> as c::D>::e::{{closure}}::h0123456789abcdef\n\\*",
            b"void (anonymous namespace)::f[abi:cxx11]<(1>2)>(int (*)()) const::{lambda()#1}\nf",
            b"bool A<B<int>, C>::operator<< <int>(x) &&\nA::operator()", b"main.(*T[...]).f\n1",
            b"decltype (a->b) f<int>(int)::operator new[](long)\n[!a]*"]


def options():
    return [b"r-p 1 -F1kHz -d 1.5m -D 2 --rotate 1h --slow 5us --alloc-interval 4KiB --leaks",
            b"r--pid=1 --interval 2ms --time libc*:f --unwind live --source-map a=b -t x --live",
            b"r-p 1 --event page-faults,cycles/100000",
            b"ca b --vs c --ops 1,2e3 --fail-above 5% --max-percent 50 --format dot",
            b"c--cmd a --cmd b --runs 3 --warmup 1 --rate 99 --share",
            b"v--frame slowest --source-map /build=. --metric wall --min-count 3 --focsu f",
            b"p--focus 'a b' --ignore \"c\" -t 1 --from 1s --to 2s --min-percent 1 --mine"]


def python_frames():
    """A thread of CPython 3.10 and of 3.12, in a method of a class; and a table of offsets."""
    base = 0x10000000

    def put(offset, *numbers):
        memory[offset:offset + 8 * len(numbers)] = words(*numbers)
        return base + offset

    def kind(offset, name, flags):
        put(offset + 168, flags)
        return put(offset, 1, 0, 0, base + offset + 40, 48, int.from_bytes(name, "little"))

    def text(offset, characters):
        memory[offset + text_at:offset + text_at + len(characters)] = characters
        return put(offset, 1, kind(0x800, b"str", 1 << 28), len(characters), 0, 0x64)

    def dictionary(offset, value):
        keys = put(offset + 64, 1, 8, 0, 4, 1, 0, 0, 0, value)
        return put(offset, 1, kind(0x900, b"dict", 1 << 29 | 1 << 14), 1, 0, keys, 0)

    for version, text_at in [(1, 48), (3, 40)]:
        memory = bytearray(0x3100)
        lines = put(0x1100, 1, kind(0xa00, b"bytes", 1 << 27), 4, 0, 0x01e902e8)
        name, file = text(0x1200, b"total"), text(0x1280, b"a.py")
        code = put(0x1000, 1, kind(0xb00, b"code", 0), 9)
        pthread, state = put(0x3000, base + 0x3000, 1, base + 0x3000), base + 0x400
        if version == 1:
            put(0x1000 + 104, file, name, lines)
            function = put(0x1500, 1, kind(0xc00, b"function", 1 << 14), base + 0x1800, 0, 0,
                           text(0x1300, b"Ledger.total"), code)
            put(0x1600 + 264, dictionary(0x1900, function))
            space = dictionary(0x1800, put(0x1600, 1, kind(0xd00, b"type", 1 << 31 | 1 << 14)))
            put(32, put(0x200, 0, state))
            put(0x400 + 24, put(0x1400, 0, 0, 0, 0, code, 0, space))
            put(0x400 + 176, pthread)
        else:
            put(0x1000 + 112, file, name, name, lines)
            put(0x2100 + 64, 3 << 48)
            frame = put(0x1400, code, base + 0x2100, 0, 0, 0, 0, 0, code + 194)
            put(40, put(0x200, *[0] * 9, state))
            put(0x400 + 56, put(0x2000, frame, state + 272))
            put(0x400 + 136, pthread)
        yield struct.pack("<BH", version, 0x1200 + text_at) + memory
    yield bytes(3) + b"xdebugpy" + words(0x030e00f0, 1, *[8] * 120)


def python_threads():
    """CPython 3.12 with one thread, which holds the GIL and has a name."""
    base, memory = 0x10000000, bytearray(0x3800)

    def put(offset, *numbers):
        memory[offset:offset + 8 * len(numbers)] = words(*numbers)
        return base + offset

    def text(offset, characters):
        memory[offset + 40:offset + 40 + len(characters)] = characters
        return put(offset, 1, str_type, len(characters), 0, 0x64)

    def dictionary(offset, key, value, hashed=0):
        keys = put(offset + 64, 1, 0x303, 4, 1, 0, hashed, key, value)
        return put(offset, 1, dict_type, 1, 0, keys, 0)

    str_type = put(0x800 + 168, 1 << 28) - 168
    dict_type = put(0x900, 1, 0, 0, base + 0x920, 0x74636964)
    pthread = put(0x3000, base + 0x3000, 1, base + 0x3000)
    state = put(0xa00 + 136, pthread) - 136
    put(0x3310, 1, state)
    attributes = dictionary(0xc00, text(0xd00, b"_name"), text(0xd40, b"worker"))
    thread = put(0xb00, attributes, 0, 0, 1) + 24
    active = dictionary(0xe00, 0, thread, hashed=pthread)
    module = put(0xf00, 1, 0, dictionary(0x1000, text(0x1100, b"_active"), active))
    put(40, base + 0x200)
    put(0x200 + 72, state)
    put(0x200 + 384, put(0x180, 5000, state, 1))
    put(0x200 + 944, dictionary(0x1200, text(0x1300, b"threading"), module))
    return [bytes([version]) + memory for version in (3, 4, 11)]


def python_copies():
    def frame(code, instruction, is_described=0):
        return struct.pack("<QQII", code, instruction, 0, is_described)

    texts = [b"f\0", "é.py\0".encode("utf-16-le"), bytes([0x80, 0, 0xd8, 4, 5])]
    code = words(0x1000, 8, 0, 1) + struct.pack("<6I", *map(len, texts), 1, 2, 1) + b"".join(texts)
    copies = [frame(2, 0x10c2, 1) + code + frame(0, 0x7000), frame(2, 0x10c0) + frame(0, 0x7000)]
    body = b"".join(struct.pack("<H", len(copy)) + copy for copy in copies)
    return [bytes([version]) + body for version in range(6)]


def transcript():
    return ["\5a\tb\b\rc\x1b[K\x1b[1;31m日本\x1b]0;title\a\x1b[2K\x1bP\x1b\\\x1b(B\r\n".encode()]


def bases():
    """Writes the profiles that the cells harness edits."""
    builders = [profiles.contention, profiles.machine_code, profiles.game, profiles.store,
                profiles.script]
    paths = [Path(f"base{number}.cgp") for number in range(len(builders) + 1)]
    for builder, path in zip(builders, paths):
        builder().write(path)
    cgattach("-q", "-o", paths[-1], "--leaks", "--time", "main", "--lines", "main", "--",
             build("heap.c"), input="")
    for path in paths:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA page_size = 512; VACUUM")
    return paths


def with_journal(image):
    """As a kill leaves it: a rollback journal that restores the first page, and its trailer."""
    header = struct.pack(">Q5I", 0xd9d505f920a163d7, 2**32 - 1, 0, len(image) // 4096, 512, 4096)
    record = struct.pack(">I4096sI", 1, image, sum(image[96:4096:200]))
    return image + header.ljust(512, b"\0") + record + struct.pack("<Q8s", len(image), b"CGATundo")


def profile():
    images = [path.read_bytes() for path in bases()]
    images.append(with_journal(images[0]))
    return [choices + image for choices, image in zip(CHOICES, cycle(images))]


def cells():
    """The edits are to samples.wall_ns, code.lines and probes.bins."""
    edits = cycle([[15, 2, 1, 2, 40], [6, 4, 0, 9, 5, 0, 1, 0, 1, 1],
                   [16, 19, 0, 8, 24, *words(8, 16, 1)]])
    return [choices + bytes([base, *next(edits)]) for base in range(len(bases()))
            for choices in CHOICES]


SEEDS = {make.__name__: make for make in [
    elf, dwarf, instructions, code, compiled_code, finisher, memory, gc, shm, bpf, timer, messages,
    proc, perf_map, jitdump, kallsyms, names, options, transcript, profile, cells, source,
    julia, python_frames, python_threads, python_copies, go]}
