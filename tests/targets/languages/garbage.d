// As garbage.py.
module garbage;

import core.memory : GC;
import core.stdc.stdio : EOF, fflush, getchar, printf, puts, stdout;
import core.stdc.stdlib : atof;
import core.sys.posix.time : clock;

struct Node { Node* left, right; }

Node* tree(int depth) { return depth ? new Node(tree(depth - 1), tree(depth - 1)) : null; }
double cpuTime() { return clock() / 1e6; }
double paused() { return GC.profileStats.totalPauseTime.total!"nsecs" / 1e9; }

__gshared Node* kept;
__gshared long sum;

void play(double seconds)
{
    const first = GC.profileStats.numCollections;
    double began = cpuTime, pausedBefore = paused, collecting = 0, longest = 0;

    while (cpuTime < began + seconds) {
        foreach (i; 0 .. 10_000_000)
            sum += i % 7;
        double before = cpuTime, earlier = paused;
        GC.collect();
        collecting += cpuTime - before;
        longest = paused - earlier > longest ? paused - earlier : longest;
    }
    printf("%zu %.9f %.9f %f\n", GC.profileStats.numCollections - first, paused - pausedBefore,
           longest, 100 * collecting / (cpuTime - began));
}

void main(string[] arguments)
{
    const seconds = atof((arguments[1] ~ '\0').ptr);

    kept = tree(19);
    GC.disable();
    for (puts("ready"); fflush(stdout) == 0 && getchar() != EOF;)
        play(seconds);
}
