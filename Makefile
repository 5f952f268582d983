# `make` builds build/cgattach. Other goals: install, static, deb; test, test-sanitized, lint, format,
# bench, fuzz.

PREFIX ?= /usr/local
BUILD ?= build
STRICT_BUILD ?= $(BUILD)/strict
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 10

PACKAGES := glib-2.0 libunwind-ptrace libunwind-generic libelf sqlite3 capstone jansson \
	ncursesw zlib libzstd liblzma
# Debian 12's libdwarf has no pkg-config file.
DWARF_CFLAGS ?= $(patsubst -I%,-isystem %,\
	$(shell pkg-config --silence-errors --cflags libdwarf || echo -I/usr/include/libdwarf))
DWARF_LIBS ?= -ldwarf
# Only its header is needed here; `make DEBUGINFOD=` leaves it out.
DEBUGINFOD ?= $(shell pkg-config --exists libdebuginfod && echo yes)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wcast-qual \
	-Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wwrite-strings \
	-Wimplicit-fallthrough -Wpointer-arith
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
COMPILE_FLAGS := -std=gnu11 -D_GNU_SOURCE -pthread -Isrc -I. -I$(BUILD)/generated \
	$(PACKAGE_CFLAGS) $(DWARF_CFLAGS) $(if $(DEBUGINFOD),-DHAVE_DEBUGINFOD) $(WARNINGS) $(CPPFLAGS)
LIBS := $(shell pkg-config --libs $(PACKAGES)) $(DWARF_LIBS) -liberty -lm -pthread

FOLDERS := $(sort $(shell find src tui -type d))
SOURCES := $(wildcard $(FOLDERS:=/*.c))
LIBRARY := $(BUILD)/libcgattach.a
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out src/cli/main.c src/agent/%,$(SOURCES)))
# Programs that link the library: unit tests, tools that tests drive, and benchmarks.
TEST_SOURCES := $(wildcard tests/*/*_test.c tests/tools/*.c tests/bench/*.c)
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/replay.c,$(FUZZ_SOURCES)))
TARGET_SOURCES := $(wildcard $(foreach folder,tests/targets tests/targets/*,$(folder)/*.c $(folder)/*.cpp))
ALL_SOURCES := $(SOURCES) $(TEST_SOURCES) $(FUZZ_SOURCES) $(TARGET_SOURCES)
ALL_CODE := $(ALL_SOURCES) $(wildcard $(FOLDERS:=/*.h) tests/*/*.h tests/targets/*/*.h)
SYSCALL_NAMES := $(BUILD)/generated/syscall_names.inc
EMBEDDED := $(BUILD)/generated/svg.css.inc $(BUILD)/generated/svg.js.inc
AGENT := $(BUILD)/generated/agent.elf
GENERATED := $(SYSCALL_NAMES) $(EMBEDDED) $(AGENT).inc

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: all test-programs test test-sanitized lint format bench fuzz install static deb clean
.DELETE_ON_ERROR:

all: $(BUILD)/cgattach

$(BUILD)/cgattach: $(BUILD)/src/cli/main.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(TEST_PROGRAMS): %: %.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/tests/fuzz/replay: $(BUILD)/tests/fuzz/replay.o $(FUZZ_OBJECTS) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(LIBRARY_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) $(WERROR) $(CFLAGS) -MMD -MP -c -o $@ $<

$(SYSCALL_NAMES):
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd_64.h -x c /dev/null | \
		sed -n 's/^.define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

# A file's bytes, as the items of an array.
EMBED = od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(EMBEDDED): $(BUILD)/generated/%.inc: src/export/%
	@mkdir -p $(@D)
	$(EMBED)

$(AGENT).inc: $(AGENT)
	$(EMBED)

# It runs inside targets, so CFLAGS and their sanitizers do not apply.
$(AGENT): $(wildcard src/agent/* src/module/runtime/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -Isrc $(WARNINGS) $(WERROR) -O2 -fPIE -ffreestanding -mgeneral-regs-only \
		-fno-stack-protector -fcf-protection=none -fasynchronous-unwind-tables -nostdlib -static -s \
		-Wl,--build-id=none,-T,src/agent/agent.ld -o $@ $(filter %.c,$^)

test-programs: all $(TEST_PROGRAMS) $(BUILD)/tests/fuzz/replay

# TESTS narrows the run: make test TESTS='-k browser'
test: test-programs
	CGATTACH_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n 4 tests $(TESTS)

test-sanitized:
	$(MAKE) test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g1 $(SANITIZE)'

bench: test-programs
	CGATTACH_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/run.py $(BENCH)

# Clang's check of pointers objects to NULL + 0, which is where an empty GArray ends.
FUZZ_CFLAGS := -O1 -g -w $(SANITIZE) -fno-sanitize=pointer-overflow -fsanitize=fuzzer-no-link

# FUZZ picks harnesses: make fuzz FUZZ=elf FUZZ_SECONDS=600
fuzz: all $(BUILD)/tests/tools/make_profile
	$(MAKE) $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)'
	CGATTACH_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/fuzz/run.py $(FUZZ_SECONDS) $(FUZZ)

TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(ALL_SOURCES))

$(BUILD)/tidy/%.c.ok: %.c $(filter %.h,$(ALL_CODE)) .clang-tidy | $(GENERATED)
	$(CLANG_TIDY) --quiet $< -- $(filter-out $(WARNINGS),$(COMPILE_FLAGS)) -iquote tests/targets
	@mkdir -p $(@D) && touch $@

$(BUILD)/tidy/%.cpp.ok: %.cpp .clang-tidy
	$(CLANG_TIDY) --quiet $< -- -std=gnu++20 -iquote tests/targets
	@mkdir -p $(@D) && touch $@

lint: $(TIDY_STAMPS)
	$(CLANG_FORMAT) --dry-run --Werror $(ALL_CODE)
	$(MAKE) all BUILD=$(STRICT_BUILD) WERROR=-Werror
	shellcheck .ci/run scripts/*.sh scripts/completions/*.bash
	$(PYTHON) -m flake8 tests

format:
	$(CLANG_FORMAT) -i $(ALL_CODE)

# Not every shell expands the tilde of PREFIX=~/.local.
INSTALLED = $(patsubst ~/%,$(HOME)/%,$(DESTDIR)$(PREFIX))

install: all
	install -D -m 755 $(BUILD)/cgattach "$(INSTALLED)/bin/cgattach"
	install -D -m 644 docs/cgattach.1 "$(INSTALLED)/share/man/man1/cgattach.1"
	install -D -m 644 scripts/completions/cgattach.bash \
		"$(INSTALLED)/share/bash-completion/completions/cgattach"
	install -D -m 644 scripts/completions/cgattach.zsh \
		"$(INSTALLED)/share/zsh/site-functions/_cgattach"

static: $(BUILD)/static/cgattach

# A static program cannot safely load the debuginfod client, so one file is compiled again.
$(BUILD)/static/cgattach: src/module/debug_file.c $(BUILD)/src/cli/main.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) -UHAVE_DEBUGINFOD $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections \
		-o $@ $^ $(DWARF_LIBS) -liberty $(shell pkg-config --static --libs $(PACKAGES))

deb: all
	$(RM) -r $(BUILD)/deb
	$(MAKE) -o all install PREFIX=/usr DESTDIR=$(BUILD)/deb
	scripts/make-deb.sh $(BUILD)/deb $(BUILD)

clean:
	$(RM) -r $(BUILD)

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(TEST_SOURCES) $(FUZZ_SOURCES))
