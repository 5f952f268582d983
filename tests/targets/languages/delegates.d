// Spends its time in Phobos and druntime, from one line.
module delegates;

import std.conv : to;
import std.stdio : stdout, writeln;

__gshared string text;

pragma(inline, false) void add_up(int[] numbers)
{
	while (true)
		text = numbers.to!string; // HOT
}

void main()
{
	writeln("ready");
	stdout.flush();
	add_up(new int[10_000]);
}
