#include "record/kernel_frames.h"

#include "arch/code_patterns.h"
#include "arch/syscalls.h"
#include "module/kernel.h"

KernelModules kernel_modules_init(ModuleSet *modules)
{
	return (KernelModules){ module_set_kernel(modules),
		                    module_set_transition(modules, TRANSITION_EXEC),
		                    module_set_transition(modules, TRANSITION_EXIT) };
}

/* A call's entry function has no frame if it only jumps on. The caller's code may then tell. */
static const char *call_made_at(const CallChain *chain)
{
	const CodeAddress *place =
	    chain && chain->frames->len > 0 ? &call_chain_at(chain, 0)->place : NULL;
	if (!place || !place->module->elf)
		return NULL;
	uint64_t start = place->address - NUMBERED_SYSCALL_BYTES;
	g_autoptr(GBytes) bytes = elf_file_image(place->module->elf, start, NUMBERED_SYSCALL_BYTES);
	Code code = code_over(bytes, start);
	int64_t number = bytes ? code_ending_syscall(&code) : -1;

	return number >= 0 ? syscall_name(number) : NULL;
}

void kernel_frames_interpret(const KernelModules *modules, Capture *capture)
{
	const GArray *frames = capture->kernel_frames;
	const char *call = NULL;

	for (guint i = frames ? frames->len : 0; !call && i-- > 0;)
		call = kernel_syscall_at(modules->kernel, g_array_index(frames, uint64_t, i));
	if (frames && !call)
		call = call_made_at(capture->chain);
	capture->context.call = call;
	bool execs = call && g_str_has_prefix(call, "execve");
	if (capture->chain && !execs)
		return;

	call_chain_free(capture->chain);
	capture->chain = call_chain_new_in(execs ? modules->exec : modules->exit);
}
