/* Maps a page of its own code a second time, as V8 does, and then keeps calling `counted`. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

extern const char __executable_start[], spare_page[];
__asm__(".pushsection .text\n.balign 4096\nspare_page: .fill 4096, 1, 0xcc\n.popsection");

static FRAME void counted(void)
{
	spin(0.001);
}

int main(void)
{
	require(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY),
	             spare_page - __executable_start) != MAP_FAILED,
	        "mmap");
	say("ready");
	for (int i = 0; i < 60000; i++)
		counted();
	return 0;
}
