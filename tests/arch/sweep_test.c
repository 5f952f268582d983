/* The quick sweep of machine code, for every form of instruction that it tells apart. */
#include "tests/helpers/sweep.h"

static void test_every_form(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autofree Sweep *sweep = sweep_new();
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	for (uint32_t form = 0; form < 4 << 16; form++) {
		uint32_t operands = g_rand_int(rand);
		uint8_t rex = (uint8_t)g_rand_int_range(rand, 0x40, 0x50), escape = 0x0f;
		uint8_t sib = (uint8_t)(g_rand_boolean(rand) ? operands >> 8 : (operands & 0xf8) | 5);

		g_byte_array_append(bytes, &rex, form >> 17 & 1);
		g_byte_array_append(bytes, &escape, form >> 16 & 1);
		g_byte_array_append(bytes, (uint8_t[]){ (uint8_t)(form >> 8), (uint8_t)form, sib }, 3);
		g_byte_array_append(bytes, (const uint8_t *)&operands, sizeof operands);
	}
	assert_sweep_agrees(sweep, &(Code){ bytes->data, bytes->len, 0x400000 });
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/sweep/every-form", test_every_form);
	return g_test_run();
}
