/* Prints what each function of live_flags.S makes of all sets of flags, often enough to be light.
 */
#include "probe/truth.h"

enum { ARITHMETIC_FLAGS = 0x8d5, CALLS = 8192 };

extern const void *const readers[];
unsigned call_with_flags(uint64_t flags, const void *reader);

int main(void)
{
    for (const void *const *reader = readers; *reader; reader++) {
        uint64_t digest = 0;
        for (uint64_t i = 0; i < CALLS; i++)
            digest = digest * 31 + call_with_flags(i & ARITHMETIC_FLAGS, *reader);
        printf("reader %td gives %lx\n", reader - readers, digest);
    }
    expect_calls("by_adc", CALLS);
    expect_calls("after_callee", CALLS);
    return 0;
}
