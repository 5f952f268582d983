module store;

interface Source
{
    int* next(return scope int* cursor);
}

class Cache : Source
{
    int* next(return scope int* cursor)
    {
        return cursor + 1;
    }
}

int main()
{
    Source source = new Cache;
    return source.next(null) is null;
}
