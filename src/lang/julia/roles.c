#include "lang/julia/roles.h"

#include <string.h>

#include "module/address_search.h"
#include "symbols/elf/elf_tables.h"

typedef struct {
	uint64_t start, end;
	JuliaRole role;
} RoleRange;

/* A compiler's suffixes, such as ".isra.0", do not count. */
static JuliaRole role_of(const char *symbol)
{
	static const char *const names[] = {
		[JULIA_ROLE_DISPATCH] = " ijl_apply_generic ijl_invoke _jl_invoke jl_gf_invoke"
		                        " jl_gf_invoke_by_method ",
		[JULIA_ROLE_COMPILE] = " jl_compile_method_internal ",
		[JULIA_ROLE_FORWARD] = " do_apply jl_f__apply_iterate jl_f__apply_pure jl_f_invoke"
		                       " jl_f__call_latest jl_f_invokelatest jl_f__call_in_world"
		                       " jl_f__call_in_world_total jl_f_invoke_in_world jl_invoke_oc"
		                       " jl_fptr_args jl_fptr_sparam jl_fptr_wait_for_compiled"
		                       " ijl_toplevel_eval jl_toplevel_eval_flex jl_eval_module_expr ",
		[JULIA_ROLE_EVALUATE] = " ijl_toplevel_eval_in ",
		[JULIA_ROLE_INTERPRET] = " jl_interpret_toplevel_thunk jl_fptr_interpret_call"
		                         " jl_interpret_opaque_closure ",
		[JULIA_ROLE_INTERPRETER] = " eval_body eval_stmt_value eval_value eval_phi eval_methoddef"
		                           " do_call do_invoke ",
	};
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)strcspn(symbol, "."), symbol);

	for (JuliaRole role = JULIA_ROLE_DISPATCH; role < G_N_ELEMENTS(names); role++)
		if (strstr(names[role], word))
			return role;
	return JULIA_ROLE_NONE;
}

GArray *julia_roles_read(const ElfFile *runtime)
{
	GArray *roles = g_array_new(FALSE, FALSE, sizeof(RoleRange));
	g_auto(ElfSymbols) symbols = elf_symbols_static(runtime);

	while (elf_symbols_next(&symbols)) {
		const Elf64_Sym *entry = &symbols.entry;
		if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || !symbols.name)
			continue;
		RoleRange range = { entry->st_value, entry->st_value + entry->st_size,
			                role_of(symbols.name) };
		if (range.role != JULIA_ROLE_NONE)
			g_array_append_val(roles, range);
	}
	g_array_sort(roles, address_search_compare);
	return roles;
}

JuliaRole julia_role_at(const GArray *roles, uint64_t address)
{
	const RoleRange *range = address_search_range(roles, address);

	return range ? range->role : JULIA_ROLE_NONE;
}
