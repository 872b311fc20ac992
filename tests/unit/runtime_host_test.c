#include "collect/recent_calls.h"
#include "collect/runtimes/runtime_gaps.h"
#include "image/dynamic.h"
#include "profile/keys.h"
#include "runtimes/runtime.h"
#include "unit.h"

#include <dlfcn.h>
#include <unistd.h>

TEST(functions_keep_their_ids_up_to_a_limit_that_is_told_once)
{
    struct runtime_host host = {0};
    const uint32_t first = runtime_intern_function(&host, "run", "a.py", 1);
    assert_int_not_equal(first, runtime_intern_function(&host, "run", "b.py", 1));
    assert_int_equal(first, runtime_intern_function(&host, "run", "a.py", 1));
    assert_int_equal(runtime_intern_function(&host, "", "a.py", 1), 0);
    for (uint32_t line = 2; line < RUNTIME_MOST_FUNCTIONS; line++)
        assert_int_not_equal(runtime_intern_function(&host, "run", "a.py", line), 0);
    assert_int_equal(host.notices.count, 0);
    assert_int_equal(runtime_intern_function(&host, "one", "a.py", 1), 0);
    assert_int_equal(runtime_intern_function(&host, "two", "a.py", 1), 0);
    assert_int_equal(runtime_intern_function(&host, "run", "a.py", 1), first);
    assert_int_equal(host.notices.count, 1);
    runtime_host_deinit(&host);
}

TEST(frames_out_of_order_fail_a_stack_and_too_many_truncate_it)
{
    struct runtime_edits edits = {0};
    runtime_edits_begin(&edits, 3);
    runtime_insert(&edits, 2, 1, 1);
    runtime_insert(&edits, 1, 1, 1);
    assert_true(edits.has_failed);
    runtime_edits_begin(&edits, 3);
    for (size_t i = 0; i <= RUNTIME_MOST_FRAMES; i++)
        assert_int_equal(runtime_insert(&edits, 3, 1, 1), i < RUNTIME_MOST_FRAMES);
    assert_true(edits.is_truncated && !edits.has_failed);
    runtime_edits_deinit(&edits);
}

TEST(an_export_is_found_where_the_loader_finds_it)
{
    static const char *const names[] = {"qsort", "getpid", "_IO_2_1_stdout_", "puts"};
    void *const library = dlopen("libc.so.6", RTLD_LAZY);
    Dl_info loaded;
    assert_true(dladdr(dlsym(library, "qsort"), &loaded));
    struct image *image = NULL;
    assert_no_error(image_open(loaded.dli_fname, &image));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(image_find_export(image, names[i]) + (uintptr_t)loaded.dli_fbase,
                         (uintptr_t)dlsym(library, names[i]));
    assert_int_equal(image_find_export(image, "qsor"), 0);
    assert_int_equal(image_find_export(image, "_rtld_global"), 0); /* it is only imported */
    image_release(image);
    dlclose(library);
}

static const char *warning_of(int64_t failed, int64_t whole, struct profile *profile)
{
    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    const uint32_t good = profile_intern_stack(profile, 0, profile_intern_marker(profile, "good"));
    const uint32_t bad = profile_intern_stack(profile, 0, profile_intern_marker(profile, "bad"));
    const uint32_t kernel = profile_add_mapping(profile, &(struct profile_mapping){MAPPING_KERNEL});
    const uint32_t in_kernel =
        profile_intern_stack(profile, bad, profile_add_location(profile, kernel, 1));
    *profile_intern_sample(profile, good, 0) = whole - failed;
    *profile_intern_sample(profile, in_kernel, 0) = failed;
    struct runtime_gaps gaps = {0};
    runtime_gaps_mark(&gaps, good, "Java", GAP_NO_STOP);
    runtime_gaps_mark(&gaps, good, NULL, GAP_NONE);
    runtime_gaps_mark(&gaps, bad, "Java", GAP_ALL_FRAMES);
    runtime_gaps_mark(&gaps, bad, "Java", GAP_NO_STOP);
    runtime_gaps_warn(&gaps, profile, true);
    runtime_gaps_deinit(&gaps);
    return profile_property(profile, PROPERTY_WARNING);
}

TEST(failed_stacks_are_warned_of_by_the_time_that_they_got)
{
    AUTO_PROFILE struct profile *common = profile_create();
    AUTO_PROFILE struct profile *rare = profile_create();
    assert_string_equal(warning_of(50, 2000, common),
                        "2.5% of the running time has native frames alone, since its Java frames "
                        "failed profkit's checks.");
    assert_null(warning_of(19, 2000, rare));
}

/* Two callers make one call by turns, or with 0 at random. Returns how many stops got kernel
 * frames, and counts those that got the other caller's. */
static size_t borrow_frames(uint64_t stops_in_a_turn, size_t *wrong)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    uint32_t callers[2], kernels[2];
    for (size_t i = 0; i < 2; i++) {
        callers[i] = profile_intern_stack(profile, 0, profile_add_location(profile, 0, 1 + i));
        kernels[i] = profile_intern_stack(profile, 0, profile_add_location(profile, 0, 3 + i));
    }
    static struct recent_calls calls;
    calls = (struct recent_calls){0};
    struct snapshot snapshot = {&(struct thread){.tid = getpid()}, .kernel_frames = &(uint64_t){1},
                                .kernel_frame_count = 1};
    for (unsigned id = 0; id < REGISTER_COUNT; id++) /* just after a system call, on any CPU */
        registers_set(&snapshot.registers, id, (uintptr_t)transfer_stub_start + SYSCALL_SIZE);
    size_t borrowed = 0;
    for (uint64_t i = 0, random = 1; i < 1000; i++, snapshot.time_ns += 1000) {
        const size_t sampled = stops_in_a_turn ? i / stops_in_a_turn % 2 : random_below(&random, 2);
        const size_t stopped = stops_in_a_turn ? sampled : random_below(&random, 2);
        recent_calls_note(&calls, &snapshot, kernels[sampled]);
        const uint32_t stack = recent_calls_complete(&calls, profile, &snapshot, callers[stopped]);
        borrowed += stack != 0;
        *wrong += stack && profile->stacks.items[stack].location !=
                               profile->stacks.items[kernels[stopped]].location;
    }
    return borrowed;
}

TEST(a_call_lends_its_kernel_frames_only_while_it_has_one_caller)
{
    size_t wrong = 0;
    assert_true(borrow_frames(1000, &wrong) > 990);
    assert_true(borrow_frames(500, &wrong) > 970);
    borrow_frames(0, &wrong);
    assert_int_equal(wrong, 0);
}

RUN_TESTS(cmocka_unit_test(a_call_lends_its_kernel_frames_only_while_it_has_one_caller),
          cmocka_unit_test(functions_keep_their_ids_up_to_a_limit_that_is_told_once),
          cmocka_unit_test(frames_out_of_order_fail_a_stack_and_too_many_truncate_it),
          cmocka_unit_test(an_export_is_found_where_the_loader_finds_it),
          cmocka_unit_test(failed_stacks_are_warned_of_by_the_time_that_they_got))
