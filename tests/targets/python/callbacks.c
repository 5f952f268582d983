/* A library for ctypes, whose frames lie between Python's. */

__attribute__((noinline)) int through_c(int (*callback)(void));

int through_c(int (*callback)(void))
{
	return callback() + 1;
}
