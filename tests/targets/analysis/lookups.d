// A loop whose time goes into the standard library's templates.
import core.time : MonoTime, msecs;
import std.container.rbtree : RedBlackTree;

pragma(inline, false) long search(Table)(Table table)
{
    long found;
    foreach (key; 0 .. 20000)
        found += (key * 7919 % 20000) in table; // FIND
    return found;
}

int main()
{
    auto table = new RedBlackTree!int;
    long found;
    foreach (key; 0 .. 20000)
        table.insert(key);
    for (auto start = MonoTime.currTime; MonoTime.currTime - start < 250.msecs;)
        found += search(table);
    return found == 0;
}
