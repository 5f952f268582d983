"""A tiny Go program for fuzz/go.c: its code, its table, its types, a thread and two goroutines."""

import struct

ADDRESS, BYTES, FUNCTION_BYTES = 0x10000000, 8 << 10, 64
NAMES_AT, VALUES_AT, FUNCTIONS_AT, DATA_AT = 0x200, 0x300, 0x380, 0x1300
SYSTEM_SP, TASK_SP = ADDRESS + 0x1100, ADDRESS + 0x1200
POINTER, STRUCT = 22, 25
FLAGS = {"malg": 0, "mcommoninit": 0, "allgadd": 0, "goroutineheader": 0, "main": 0,
         "semacquire1": 0, "systemstack": 2, "goexit": 1}
G_WORDS = ["m", "syscallsp", "syscallpc", "goid", "waitsince", "gopc", "startpc"]
M_WORDS = ["g0", "procid", "gsignal", "curg", "alllink", "vdsoSP"]


def code(name):
    return ADDRESS + list(FLAGS).index(name) * FUNCTION_BYTES


class Image(bytearray):
    end = DATA_AT

    def put(self, address, form, *values):
        struct.pack_into("<" + form, self, address - ADDRESS, *values)

    def add(self, form, *values):
        address = ADDRESS + self.end
        self.put(address, form, *values)
        self.end += (struct.calcsize("<" + form) + 7) // 8 * 8
        return address

    def add_type(self, size, kind=0, element=0, fields=()):
        """Each field is a name, a type and an offset."""
        entries = [word for name, *rest in fields for word in
                   (self.add(f"BB{len(name)}s", 0, len(name), name.encode()), *rest)]
        return self.add("Q15xB24x3Q", size, kind, element, self.add(f"{len(entries)}Q", *entries),
                        len(fields))


def add_g_type(image):
    word, byte = image.add_type(8), image.add_type(1)

    def of_words(*names):
        return image.add_type(8 * len(names), STRUCT,
                              fields=[(name, word, 8 * n) for n, name in enumerate(names)])
    m = image.add_type(8, POINTER, of_words(*M_WORDS))
    return image.add_type(104, STRUCT, fields=[
        ("stack", of_words("lo", "hi"), 0), ("sched", of_words("sp", "pc", "g"), 16),
        *[(name, m if name == "m" else word, 40 + 8 * n) for n, name in enumerate(G_WORDS)],
        ("atomicstatus", image.add_type(4), 96), ("waitreason", byte, 100),
        ("trackingSeq", byte, 101)])


def add_g(image, sp, pc, m, status, reason=0):
    return image.add("12QIBB", sp - 64, sp + 192, sp, pc, ADDRESS + image.end, m, 0, 0, 7, 1,
                     code("main") + 5, code("main"), status, reason, 0)


def add_table(image):
    """No function has a frame. Each has line 1 of one file, and an inlined call in its middle."""
    image.put(ADDRESS + VALUES_AT + 1, "10B", 2, FUNCTION_BYTES, 0, 0, 16, 2, 16, 1, 32, 0)
    call = image.add("4I", 0, 1, 0, 1) - ADDRESS
    name_at = 1
    for n, (name, flags) in enumerate(FLAGS.items()):
        text, start, record = f"runtime.{name}".encode(), n * FUNCTION_BYTES, 72 * (n + 1)
        image.put(ADDRESS + NAMES_AT + name_at, f"{len(text)}s", text)
        image.put(ADDRESS + FUNCTIONS_AT + 8 * n, "3I", start, record, start + FUNCTION_BYTES)
        image.put(ADDRESS + FUNCTIONS_AT + record, "10I4B7I", start, name_at, 0, 0, 1, 1, 1, 3,
                  call // 4 + 1, 1, 0, flags, 0, 4, 0, 0, 4, 0, 0, 0, call)
        name_at += len(text) + 1


def go():
    image = Image(BYTES)
    add_table(image)
    m = image.add("48x")
    running = add_g(image, TASK_SP, 0, m, 2)
    parked = add_g(image, TASK_SP, code("semacquire1") + 8, 0, 4, reason=2)
    image.put(m, "6Q", add_g(image, SYSTEM_SP, 0, m, 0), 1, 0, running, 0, 0)
    image.put(TASK_SP, "2Q", code("main") + 5, code("goexit") + 1)
    image.put(code("main"), "Bi", 0xe8, code("systemstack") - code("main") - 5)
    reasons = [word for text in [b"", b"GC assist marking", b"sync.Mutex.Lock"]
               for word in (image.add(f"{len(text)}s", text), len(text))]
    for name, variable in [("malg", add_g_type(image)), ("mcommoninit", image.add("Q", m)),
                           ("allgadd", image.add("3Q", image.add("2Q", running, parked), 2, 2)),
                           ("goroutineheader", image.add("6Q", *reasons))]:
        image.put(code(name), "3si", b"\x48\x8d\x05", variable - code(name) - 7)  # lea
    yield bytes(image)
