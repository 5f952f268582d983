/* The names of kernel code, from made-up lists and from this machine's. */
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/syscalls.h"
#include "module/kernel.h"
#include "module/module_set.h"
#include "symbols/symbolizer.h"

#define BASE UINT64_C(0xffffffff9a200000)
#define MODULES UINT64_C(0xffffffffc0400000)

static const struct {
	bool is_loaded;
	uint64_t offset;
	const char *rest;
} lines[] = {
	{ false, 0x000, "T startup_64" },
	{ false, 0x000, "T _stext" },
	{ false, 0x000, "T _text" },
	{ false, 0x100, "T __pfx_vfs_read" },
	{ false, 0x110, "T vfs_read" },
	{ false, 0x200, "t copy_page.isra.0" },
	{ false, 0x280, "t vfs_read.cold" },
	{ false, 0x2c0, "t scan.llvm.123" },
	{ false, 0x300, "T __x64_sys_getpid" },
	{ false, 0x300, "T __ia32_sys_getpid" },
	{ false, 0x300, "t __do_sys_getpid" },
	{ false, 0x3f0, "T __cfi___x64_sys_newfstat" },
	{ false, 0x400, "T __x64_sys_newfstat" },
	{ false, 0x480, "t __do_sys_newfstatat.constprop.0" },
	{ false, 0x500, "t __se_sys_umount" },
	{ false, 0x580, "T __x64_sys_ni_syscall" },
	{ false, 0x600, "T memcpy" },
	{ false, 0x600, "T __memcpy" },
	{ false, 0x600, "T __irqentry_text_end" },
	{ false, 0x700, "W arch_idle" },
	{ false, 0x5000, "T _etext" },
	{ false, 0x6000, "D jiffies" },
	{ true, 0x3000, "t ext4_write\t[ext4]" },
	{ true, 0x0000, "t ext4_read\t[ext4]" },
	{ true, 0x9000, "t bpf_prog_6deef7357e7b4530_filter\t[bpf]" },
	{ true, 0xf000, "t bpf_prog_1111111111111111_count\t[bpf]" },
};

static FILE *list_new(uint64_t base, uint64_t modules)
{
	FILE *list = tmpfile();

	fputs("0000000000000000 A fixed_percpu_data\nnonsense\n12 T\n12 T \n", list);
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		fprintf(list, "%016" PRIx64 " %s\n",
		        base ? (lines[i].is_loaded ? modules : base) + lines[i].offset : 0, lines[i].rest);
	g_assert_cmpint(fseek(list, 0, SEEK_SET), ==, 0);
	return list;
}

/* A base of 0 hides the addresses. */
static Kallsyms *table_new(uint64_t base, uint64_t modules)
{
	FILE *list = list_new(base, modules);
	Kallsyms *table = kallsyms_read(list);

	fclose(list);
	return table;
}

static const SymbolOptions options;

static void expect_name(Module *kernel, uint64_t address, const char *name)
{
	Symbolizer *symbolizer = symbolizer_new(&options);
	Symbol symbol = symbolizer_resolve(symbolizer, (CodeAddress){ kernel, address });

	g_assert_cmpstr(symbol.frames[0].function, ==, name);
	g_assert_cmpuint(symbol.code_start, ==, symbol.code_end);
	symbolizer_free(symbolizer);
}

static void test_names(void)
{
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0, "[kernel]" },
		{ BASE - 1, "[kernel]" },
		{ BASE + 0x010, "startup_64" },
		{ BASE + 0x10f, "[kernel]" },
		{ BASE + 0x110, "vfs_read" },
		{ BASE + 0x1ff, "vfs_read" },
		{ BASE + 0x200, "copy_page" },
		{ BASE + 0x280, "vfs_read" },
		{ BASE + 0x2c0, "scan" },
		{ BASE + 0x300, "__x64_sys_getpid" },
		{ BASE + 0x3f0, "[kernel]" },
		{ BASE + 0x600, "__memcpy" },
		{ BASE + 0x4fff, "arch_idle" },
		{ BASE + 0x5000, "[kernel]" },
		{ BASE + 0x6000, "[kernel]" },
		{ MODULES + 0x2fff, "ext4_read" },
		{ MODULES + 0x3000, "ext4_write" },
		{ MODULES + 0x8000, "[kernel]" },
		{ MODULES + 0x9010, "bpf_prog_6deef7357e7b4530_filter" },
		{ MODULES + 0xe000, "[kernel]" },
		{ UINT64_MAX, "[kernel]" },
	};
	ModuleSet *set = module_set_new(NULL);
	Module *kernel = module_set_kernel(set);

	g_assert_true(module_set_kernel(set) == kernel);
	kernel->kallsyms = table_new(BASE, MODULES);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		expect_name(kernel, cases[i].address, cases[i].name);
	module_set_free(set);
}

static void test_system_calls(void)
{
	g_autoptr(Kallsyms) table = table_new(BASE, MODULES);
	Module kernel = { .kallsyms = table };

	g_assert_true(kernel_syscall_at(&kernel, BASE + 0x301) == syscall_name(SYS_getpid));
	g_assert_true(kernel_syscall_at(&kernel, BASE + 0x401) == syscall_name(SYS_fstat));
	g_assert_true(kernel_syscall_at(&kernel, BASE + 0x481) == syscall_name(SYS_newfstatat));
	g_assert_true(kernel_syscall_at(&kernel, BASE + 0x501) == syscall_name(SYS_umount2));
	g_assert_null(kernel_syscall_at(&kernel, BASE + 0x581));
	g_assert_null(kernel_syscall_at(&kernel, BASE + 0x111));
	g_assert_null(kernel_syscall_at(&kernel, 0));
}

static void test_saved_addresses_are_the_same_in_every_boot(void)
{
	enum { SLIDE = 0x1e00000, MODULE_SLIDE = 0x5000 };
	g_autoptr(Kallsyms) first = table_new(BASE, MODULES);
	g_autoptr(Kallsyms) second = table_new(BASE + SLIDE, MODULES + MODULE_SLIDE);
	uint64_t in_module = kallsyms_portable_address(first, MODULES + 8);

	g_assert_cmphex(kallsyms_portable_address(first, BASE + 0x123), ==, 0x123);
	g_assert_cmphex(kallsyms_portable_address(second, BASE + SLIDE + 0x123), ==, 0x123);
	g_assert_cmphex(kallsyms_portable_address(second, MODULES + MODULE_SLIDE + 8), ==, in_module);
	g_assert_cmphex(kallsyms_portable_address(first, MODULES + 0x3008), !=, in_module);
	g_assert_cmphex(kallsyms_portable_address(first, MODULES + 0x8000), ==, 0);
	g_assert_cmphex(kallsyms_portable_address(first, 0), ==, 0);
}

static void test_hidden_addresses(void)
{
	FILE *shown = list_new(BASE, MODULES), *hidden = list_new(0, 0);
	ModuleSet *set = module_set_new(NULL);
	Module *kernel = module_set_kernel(set);
	Symbolizer *symbolizer = symbolizer_new(&options);

	g_assert_true(kallsyms_shows_addresses(shown));
	g_assert_false(kallsyms_shows_addresses(hidden));
	g_assert_false(kallsyms_shows_addresses(NULL));
	kernel->kallsyms = table_new(0, 0);
	expect_name(kernel, BASE + 0x110, "[kernel]");
	expect_name(kernel, 0, "[kernel]");
	g_assert_cmphex(kernel_saved_address(kernel, BASE + 0x110), ==, 0);
	g_assert_nonnull(strstr(symbolizer_status(symbolizer, kernel).advice, "kernel.kptr_restrict"));
	symbolizer_free(symbolizer);
	module_set_free(set);
	fclose(shown);
	fclose(hidden);
}

static void test_the_running_kernel(void)
{
	static const char entry[] = " T __x64_sys_newfstat\n";
	g_autofree char *text = NULL;
	ModuleSet *set = module_set_new(NULL);
	Module *kernel = module_set_kernel(set);

	g_assert_cmpint(kernel_has_addresses(), ==, kernel_symbols(kernel)->symbols->len > 0);
	if (kernel_has_addresses()) {
		g_assert_true(g_file_get_contents("/proc/kallsyms", &text, NULL, NULL));
		const char *found = strstr(text, entry);
		g_assert_nonnull(found);
		uint64_t address = g_ascii_strtoull(found - 2 * sizeof address, NULL, 16) + 1;

		expect_name(kernel, address, "__x64_sys_newfstat");
		g_assert_cmpstr(kernel_syscall_at(kernel, address), ==, "fstat");
		g_assert_cmphex(kernel_saved_address(kernel, address), <, UINT32_MAX);
	}
	module_set_free(set);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/kallsyms/names", test_names);
	g_test_add_func("/kallsyms/system-calls", test_system_calls);
	g_test_add_func("/kallsyms/saved", test_saved_addresses_are_the_same_in_every_boot);
	g_test_add_func("/kallsyms/hidden", test_hidden_addresses);
	g_test_add_func("/kallsyms/running", test_the_running_kernel);
	return g_test_run();
}
