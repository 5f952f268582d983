#include "arch/decoder.h"

void decoder_clear(Decoder *decoder)
{
	cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
}

Decoder decoder_open(void)
{
	/* Capstone fills its global tables on first use, without a lock. */
	static GMutex first_use;
	Decoder decoder = { 0 };

	g_mutex_lock(&first_use);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.handle) != CS_ERR_OK)
		g_error("Capstone was built without x86-64");
	g_mutex_unlock(&first_use);
	cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder.instruction = cs_malloc(decoder.handle);
	return decoder;
}

const cs_insn *decoder_decode(const Decoder *decoder, const Code *code, size_t offset)
{
	if (offset >= code->size)
		return NULL;
	const uint8_t *bytes = code->bytes + offset;
	size_t size = code->size - offset;
	uint64_t address = code->address + offset;

	if (!cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->instruction))
		return NULL;
	return decoder->instruction;
}
