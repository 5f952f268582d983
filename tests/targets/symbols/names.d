module store;

struct Cache
{
    int seed;

    pragma(inline, false) int scan(int key)
    {
        return key * 977 + seed; // in scan
    }
}

int main(string[] arguments)
{
    return Cache(3).scan(cast(int) arguments.length);
}
