/* A program that embeds CPython. At each line of its input it takes the next step: it starts the
 * interpreter and runs a script that calls back, then finalizes it, and then does both again.
 *
 * usage: embeds [LIBRARY]
 *
 * Without a library to load, CPython must have been linked in. */
#include <dlfcn.h>
#include <stdio.h>

static void *find(const char *name)
{
	return dlsym(RTLD_DEFAULT, name);
}

__attribute__((noinline)) static int await_step(void)
{
	puts("ready");
	fflush(stdout);
	return getchar() != EOF;
}

/* The script calls this, by ctypes. */
int host_callback(void);

int host_callback(void)
{
	return await_step() + 1;
}

__attribute__((noinline)) static int run_script(void)
{
	int (*run)(const char *script) = find("PyRun_SimpleString");

	((void (*)(void))find("Py_Initialize"))();
	return 0 == run("import ctypes\n"
	                "def plugin():\n"
	                "    ctypes.CDLL(None).host_callback()\n"
	                "plugin()\n");
}

int main(int argc, char **argv)
{
	while (await_step()) {
		if (argc > 1 && !dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL))
			return 1;
		if (!run_script())
			return 1;
		((void (*)(void))find("Py_Finalize"))();
	}
	return 0;
}
