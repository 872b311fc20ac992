// The fuzzers' sample binary: small, but with inlined calls, a jump table, cold code, exception
// tables, a realigned stack, thread-local data and calls through the PLT.
extern "C" int puts(const char *);
void consume(void *);

thread_local int counter;
int (*hook)(int);

namespace
{
struct guard {
    ~guard()
    {
        puts("left");
    }
};

template <typename T> T squared(T value)
{
    return value * value + counter;
}
} // namespace

int choose(int kind, int value)
{
    const guard leaving;
    switch (kind) {
    case 0:
        return squared(value);
    case 1:
        return hook(value);
    case 2:
        throw 2;
    case 3:
        return puts("three");
    case 4:
        return choose(value, kind) + 1;
    default:
        return 0;
    }
}

int realigned(unsigned size)
{
    alignas(64) char block[64];
    consume(block);
    consume(__builtin_alloca(size));
    return hook(block[0]);
}

int forward(int value)
{
    return value ? choose(value, 1) : 0;
}
