// Every form of new and delete, and a new that throws, with and without a handler.
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <execinfo.h>
#include <initializer_list>
#include <new>

// Before C++17, which the tests ask for, a compiler may lack these.
void operator delete(void *block, size_t size) noexcept;
void operator delete[](void *block, size_t size) noexcept;
#ifndef __cpp_aligned_new
namespace std
{
enum class align_val_t : size_t {};
}
void *operator new(size_t size, std::align_val_t alignment);
void *operator new[](size_t size, std::align_val_t alignment);
void *operator new(size_t size, std::align_val_t alignment, const std::nothrow_t &) noexcept;
void operator delete(void *block, std::align_val_t alignment) noexcept;
void operator delete(void *block, size_t size, std::align_val_t alignment) noexcept;
void operator delete[](void *block, size_t size, std::align_val_t alignment) noexcept;
#endif

#define SITE extern "C" __attribute__((noinline))

namespace
{
constexpr long SIZE = 4096, COUNT = 300;
constexpr auto WIDE = static_cast<std::align_val_t>(256);
volatile size_t sizes[] = {SIZE_MAX / 4, SIZE, SIZE_MAX / 4, SIZE_MAX / 4, SIZE};
void *volatile reserve;
int frames_in_handler;

void print_site(const char *name, long taken, long held)
{
    printf("site %s %ld %ld %ld %ld\n", name, taken, taken * SIZE, held, held * SIZE);
}

void give_up_reserve()
{
    void *frames[32];
    frames_in_handler = backtrace(frames, 32);
    operator delete(reserve);
    std::set_new_handler(nullptr);
}
} // namespace

#define FORM(name, allocation, release) \
    SITE void name() \
    { \
        for (long i = 0; i < COUNT; i++) { \
            void *volatile block = allocation; \
            if (i % 3) \
                (release); \
        } \
        print_site(#name, COUNT, COUNT / 3); \
    }

FORM(plain, operator new(SIZE), operator delete(block))
FORM(array, operator new[](SIZE), operator delete[](block))
FORM(sized, operator new(SIZE), operator delete(block, SIZE))
FORM(sized_array, operator new[](SIZE), operator delete[](block, SIZE))
FORM(quiet, operator new(SIZE, std::nothrow), operator delete(block, std::nothrow))
FORM(quiet_array, operator new[](SIZE, std::nothrow), operator delete[](block, std::nothrow))
FORM(aligned, operator new(SIZE, WIDE), operator delete(block, WIDE))
FORM(aligned_array, operator new[](SIZE, WIDE), operator delete[](block, SIZE, WIDE))
FORM(quiet_aligned, operator new(SIZE, WIDE, std::nothrow), operator delete(block, SIZE, WIDE))

SITE void reserves()
{
    reserve = operator new(SIZE);
    print_site(__func__, 1, 0);
}

// A call that throws and the next one have the same stack pointer and return address.
SITE void retries()
{
    int thrown = 0;
    for (const size_t size : sizes) {
        try {
            reserve = operator new(size);
        } catch (const std::bad_alloc &) {
            thrown++;
        }
    }
    assert(thrown == 3 && !operator new(sizes[0], std::nothrow));
    print_site(__func__, 2, 2);
}

int main(int count, char **)
{
    for (void (*const form)() : {plain, array, sized, sized_array, quiet, quiet_array, aligned,
                                 aligned_array, quiet_aligned})
        form();
    if (count > 1) // an allocator whose new aborts where it should throw
        return 0;
    reserves();
    std::set_new_handler(give_up_reserve);
    retries();
    printf("%d frames in the handler\n", frames_in_handler);
}
