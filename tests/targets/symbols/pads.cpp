// Cleanups and handlers, in hot and cold code. It needs no headers, so it compiles at once.
void risky(int step);
__attribute__((cold)) void rare(int step);

struct Guard {
	~Guard();
};

int guarded(int step)
{
	Guard outer;
	risky(step);
	try {
		Guard inner;
		if (step == 7)
			rare(step);
		risky(step + 1);
	} catch (int code) {
		risky(code);
		return 1;
	}
	return 0;
}

int plain(int step)
{
	risky(step);
	return 2;
}
