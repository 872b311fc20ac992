/* Drives shapes.S, and adds the shapes that compilers make. */
#include "probe/truth.h"

enum { ROUNDS = 100 };

long one_byte(long), three_bytes(long), four_bytes(long), no_room(long), loops_to_entry(long),
    loops_to_third_byte(long), jumps_to_middle(long), has_middle(long), falls_through(long),
    fallen_into(long), tail_calls_if_odd(long), shares_return(long), pushes_and_calls(long),
    starts_with_endbr(long), holds_data(long), jumps_by_arithmetic(long), skips_lock(long),
    loops_to_a_call(long), calls_itself_last(long);

static volatile long sink;

PROBED long switches(long which, long value)
{
    switch (which) {
    case 0:
        value += 3; /* falls through, as the next ones do */
    case 1:
        value ^= 5;
    case 2:
        value++;
    case 3:
        return value;
    case 4:
        return value * 7;
    case 5:
        return three_bytes(value);
    case 6:
        sink = value;
        return -value;
    default:
        return 0;
    }
}

PROBED long interprets(const unsigned char *code)
{
    static const void *const labels[] = {&&twice, &&once, &&end};
    long value = 0;
    goto *labels[*code++];
twice:
    value++;
once:
    value++;
    goto *labels[*code++];
end:
    return value;
}

PROBED long interprets_by_offsets(const unsigned char *code)
{
    static const int offsets[] = {&&twice - &&twice, &&once - &&twice, &&end - &&twice};
    long value = 0;
    goto *(&&twice + offsets[*code++]);
twice:
    value++;
once:
    value++;
    goto *(&&twice + offsets[*code++]);
end:
    return value;
}

PROBED __attribute__((cold)) void rarely(long value)
{
    sink = value;
}

PROBED long has_cold_part(long value)
{
    if (value % 10 == 0) {
        rarely(value);
        rarely(value + 1);
        return sink * 3;
    }
    return value;
}

PROBED long calls_through(long (*function)(long), long value)
{
    return function(value);
}

static void run_assembly(long i)
{
    one_byte(i);
    no_room(i);
    CHECK(loops_to_a_call(2) == 0 && calls_itself_last(3) == 0);
    CHECK(three_bytes(i) == i && four_bytes(i) == i + 1);
    CHECK(loops_to_entry(i) == 0 && loops_to_third_byte(i) == i * (i + 1) / 2);
    CHECK(jumps_to_middle(i) == 2 * i + 1 && has_middle(i) == i + 1);
    CHECK(falls_through(i) == i + 3 && pushes_and_calls(i) == i + 2);
    CHECK(tail_calls_if_odd(i) == (i % 2 ? i + 1 : 0));
    CHECK(shares_return(i % 2 ? i : -i) == i && starts_with_endbr(i) == i);
    CHECK(holds_data(0) == 5 * 0x90 + 0xc3 + 0xeb + 0xc3);
    CHECK(jumps_by_arithmetic(i % 5) == 4 - i % 5 && skips_lock(i) == 1);
}

int main(void)
{
    static const unsigned char code[] = {0, 1, 1, 0, 2};
    static const char *const once[] = {
        "loops_to_entry",    "loops_to_third_byte",   "jumps_to_middle",  "falls_through",
        "tail_calls_if_odd", "shares_return",         "pushes_and_calls", "starts_with_endbr",
        "holds_data",        "jumps_by_arithmetic",   "skips_lock",       "switches",
        "interprets",        "interprets_by_offsets", "has_cold_part",    "calls_through"};
    long sum = 0;
    for (long i = 1; i <= ROUNDS; i++) {
        run_assembly(i);
        sum += switches(i % 10, i) + has_cold_part(i) + calls_through(has_middle, i);
        CHECK(interprets(code) == 6 && interprets_by_offsets(code) == 6);
    }
    printf("sum %ld\n", sum);
    for (size_t i = 0; i < sizeof once / sizeof once[0]; i++)
        expect_calls(once[i], ROUNDS);
    expect_calls("three_bytes", ROUNDS + ROUNDS / 10);
    expect_calls("four_bytes", ROUNDS + ROUNDS / 2);
    expect_calls("one_byte", 3 * ROUNDS);
    expect_calls("calls_itself_last", 3 * ROUNDS);
    expect_calls("has_middle", 2 * ROUNDS);
    expect_calls("fallen_into", 2 * ROUNDS);
    expect_calls("rarely", 2 * ROUNDS / 10);
    return 0;
}
