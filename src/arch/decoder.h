/* Decodes instructions with Capstone, for the files of this directory. */
#pragma once

#include <capstone/capstone.h>

#include "arch/code.h"

typedef struct {
	csh handle;
	cs_insn *instruction;
} Decoder;

Decoder decoder_open(void);
void decoder_clear(Decoder *decoder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

/* The result lasts until the next call. NULL beyond the code, or if Capstone does not know it. */
const cs_insn *decoder_decode(const Decoder *decoder, const Code *code, size_t offset);
