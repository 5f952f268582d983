"""Seeds for the harness `julia`: a small heap of each version, with one of everything."""

import struct
import zlib

ADDRESS = 0x10000000
HEADER_WORDS = 28
CODE = 0x1000
DATA_TYPE, SYMBOL, MODULE, SIMPLE_VECTOR, STRING = (tag << 4 for tag in (2, 7, 8, 9, 10))


class Heap:
    def __init__(self):
        self.bytes = bytearray(8 * HEADER_WORDS)

    def put(self, address, *words):
        struct.pack_into(f"<{len(words)}Q", self.bytes, address - ADDRESS, *words)

    def new(self, tag, *words, tail=b""):
        self.bytes += bytes((8 - len(self.bytes)) % 16)
        address = ADDRESS + len(self.bytes) + 8
        self.bytes += struct.pack(f"<{len(words) + 1}Q", tag, *words) + tail
        return address

    def symbol(self, text):
        return self.new(SYMBOL, 0, 0, 0, tail=text.encode() + b"\0")

    def typed(self, name, *words):
        return self.new(self.new(DATA_TYPE, self.new(0, self.symbol(name))), *words)

    def array(self, *items):
        return self.typed("Array", self.new(0, *items), len(items), len(items))


def add_method(heap):
    """Also binds its function in its module, as 1.10 does, and imports a type there."""
    module = heap.new(MODULE, heap.symbol("A"), 0, 0)
    method = heap.typed("Method", heap.symbol("#f#1"), module, heap.symbol("a.jl"), 3)
    entry = heap.typed("TypeMapEntry", *[0] * 6, method)
    level = heap.typed("TypeMapLevel", heap.array(0, entry), *[0] * 5)
    name = heap.new(0, heap.symbol("#f"), module, *[0] * 7,
                    heap.typed("MethodTable", heap.symbol("f"), level))
    binding = heap.typed("Binding", heap.new(DATA_TYPE, name))
    other = heap.new(MODULE, heap.symbol("B"), module, 0)
    plain = heap.new(0, heap.symbol("Type"), other, *[0] * 7, heap.typed("MethodTable", 0, entry))
    owner = heap.typed("Binding", heap.new(DATA_TYPE, plain), heap.new(0, other))
    heap.put(other + 16, heap.new(SIMPLE_VECTOR, 1, owner))
    imported = heap.typed("Binding", 0, 0, owner)
    heap.put(module + 8, module, heap.new(SIMPLE_VECTOR, 2, binding, imported))
    return heap.typed("MethodInstance", method, 0, 0, 0, 0)


def add_registry(heap, is_new, instance, image):
    packed = zlib.compress(image) if is_new else image
    data = heap.new(0, tail=packed)
    held = [data, len(packed), 0, len(image)] if is_new else [0, 0, data, len(image)]
    tables = [1, heap.new(0, CODE), 1, heap.new(0, CODE + 16), heap.new(0, 0),
              heap.new(0, instance), 1]
    registry = heap.new(0, *[0] * 28)
    heap.put(registry + 16, heap.new(0, 0, 0, 0, 0, CODE, heap.new(0, *held), 64), 0, 0, 1)
    heap.put(registry + 64, heap.new(0, 0, 0, 0, 0, CODE, 64, instance), 0, 0, 1)
    heap.put(registry + 200, heap.new(0, 1, 1, *([] if is_new else [0]), *tables), 1, 1)
    return registry


def seed(is_new, image):
    """IS_NEW chooses 1.12, and IMAGE is an object file."""
    heap = Heap()
    instance, one = add_method(heap), heap.array(1)
    if is_new:
        packed = heap.new(STRING, 16, tail=struct.pack("<3I4B", 3, 1, 1, 1, 1, 1, 1))
        inner = heap.typed("DebugInfo", instance, 0, heap.new(SIMPLE_VECTOR, 0), packed)
        info = heap.typed("DebugInfo", heap.symbol("/b.jl"), 0, heap.new(SIMPLE_VECTOR, 1, inner),
                          packed)
        state = [heap.typed("CodeInfo", one, info, 0, 0, 0, one), instance, 0, 0, 88, 0, 0, 0]
        instance = heap.typed("CodeInstance", instance, *[0] * 8, info)
    else:
        lines = heap.array(heap.typed("LineInfoNode", 0, 0, heap.symbol("/b.jl"), 3))
        state = [heap.typed("CodeInfo", one, one, 0, 0, 0, lines, 0, one), 0, 0, 80, 0, 0, 0]
    heap.put(ADDRESS, is_new, add_registry(heap, is_new, instance, image), 1, 0, *state, 0, 2 << 2)
    return bytes(heap.bytes)
