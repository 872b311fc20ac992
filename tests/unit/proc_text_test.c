#include "target/address_space.h"
#include "target/file_locks.h"
#include "target/sockets.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

TEST(a_name_cannot_forge_a_field)
{
    struct proc_status status;
    assert_true(
        proc_parse_status("Name:\ta\\nTgid:\t1\\\\\nState:\tS (sleeping)\nTgid:\t42\nPPid:\t7\n"
                          "Uid:\t1000\t0\t0\t0\nNStgid:\t42\t9\t1\nSigPnd:\t01\nShdPnd:\t10\n",
                          &status));
    assert_string_equal(status.name, "a\nTgid:\t1\\");
    assert_int_equal(status.pid, 42);
    assert_int_equal(status.inner_pid, 1);
    assert_int_equal(status.uid, 1000);
    assert_int_equal(status.effective_uid, 0);
    assert_int_equal(status.pending, 0x11);
    assert_false(proc_parse_status("", &status));
}

TEST(random_mappings_read_back)
{
    static const char *const paths[][2] = {{"", ""},
                                           {"[heap]", "[heap]"},
                                           {"/a b/c (deleted)", "/a b/c"},
                                           {"/new\\012line", "/new\nline"}};
    uint64_t seed = 3;
    for (int round = 0; round < 5000; round++) {
        const uint64_t start = random_next(&seed) >> 1, offset = random_next(&seed),
                       inode = random_next(&seed);
        const size_t path = random_below(&seed, COUNT_OF(paths));
        AUTO_FREE char *text = string_format("junk\n%" PRIx64 "-%" PRIx64 " r-xs %08" PRIx64
                                             " 103:0a %" PRIu64 "   %s\n",
                                             start, start + 4096, offset, inode, paths[path][0]);
        char *at = text;
        struct proc_mapping mapping;
        assert_true(proc_next_mapping(&at, &mapping));
        assert_true(mapping.start == start && mapping.file_offset == offset &&
                    mapping.inode == inode);
        assert_true(mapping.is_executable && mapping.is_shared && !mapping.is_writable);
        assert_int_equal(mapping.device, makedev(0x103, 10));
        assert_int_equal(mapping.is_deleted, path == 2);
        assert_string_equal(mapping.path, paths[path][1]);
        assert_false(proc_next_mapping(&at, &mapping));
    }
}

TEST(random_stat_lines_read_back_whatever_the_name)
{
    static const char *const names[] = {"plain", "a) R 1 2 (b", ") ", "", "x\ny"};
    for (uint64_t seed = 1, round = 0; round < 1000; round++) {
        uint64_t times[5];
        for (size_t i = 0; i < COUNT_OF(times); i++)
            times[i] = random_below(&seed, UINT32_MAX);
        AUTO_FREE char *text = string_format(
            "7 (%s) D 1 7 7 0 -1 64 1 2 3 4 %lu %lu %lu %lu -2 -20 1 0 %lu 5 6\n",
            names[round % COUNT_OF(names)], times[0], times[1], times[2], times[3], times[4]);
        struct proc_stat stat;
        assert_true(proc_parse_stat(text, &stat));
        assert_int_equal(stat.state, 'D');
        assert_int_equal(stat.priority, -2);
        assert_int_equal(stat.cpu_ns, (times[0] + times[1]) * proc_stat_step_ns());
        assert_int_equal(stat.reaped_cpu_ns, (times[2] + times[3]) * proc_stat_step_ns());
        assert_int_equal(stat.started_ns, times[4] * proc_stat_step_ns());
        strstr(text, " -20")[0] = '\0';
        assert_false(proc_parse_stat(text, &stat));
    }
}

TEST(the_three_forms_of_a_system_call)
{
    struct proc_syscall call;
    assert_false(proc_parse_syscall("running\n", &call));
    assert_true(proc_parse_syscall("-1 0x7ff0 0x401000\n", &call));
    assert_true(call.number == -1 && call.sp == 0x7ff0 && call.pc == 0x401000);
    assert_true(proc_parse_syscall("202 0xa 0xb 0xc 0xd 0xe 0xf 0x7ff0 0x401000\n", &call));
    assert_true(call.number == 202 && call.arguments[5] == 0xf && call.pc == 0x401000);
}

TEST(overlapping_mappings_agree_with_a_page_table)
{
    enum { PAGES = 64 };
    uint64_t seed = 4;
    for (int round = 0; round < 200; round++) {
        bool is_mapped[PAGES] = {0};
        struct address_space space = {0};
        struct file_cache files = {0};
        for (int step = 0; step < 12; step++) {
            const uint64_t start = random_below(&seed, PAGES);
            const uint64_t end = start + 1 + random_below(&seed, PAGES - start) / 2;
            address_space_map(&space, &files, 0, &(struct proc_mapping){start, end, .path = ""});
            memset(is_mapped + start, true, end - start);
            assert_int_equal(address_space_find(&space, start)->start, start);
            assert_int_equal(address_space_find(&space, end - 1)->end, end);
            for (uint64_t page = 0; page < PAGES; page++)
                assert_int_equal(address_space_find(&space, page) != NULL, is_mapped[page]);
        }
        address_space_deinit(&space);
    }
}

TEST(random_sockets_read_back)
{
    for (uint64_t seed = 0, round = 0; round < 200; round++) {
        const uint32_t host = (uint32_t)random_next(&seed), inode = 1 + host % 100000;
        const unsigned port = 1 + (unsigned)random_below(&seed, 65535), remote = round % 2 * 80;
        AUTO_FREE char *table =
            string_format("  sl  local_address rem_address st\n"
                          "%4u: %08X:%04X 0100007F:%04X 01 0:0 00:0 0 1000 0 %u 1\n",
                          port, host, port, remote, inode);
        CLEANUP(socket_tables_deinit) struct socket_tables tables = {0};
        socket_tables_parse(&tables, table, false);
        AUTO_FREE char *expected =
            string_format("%u.%u.%u.%u:%u%s", host & 255, host >> 8 & 255, host >> 16 & 255,
                          host >> 24, port, remote ? " to 127.0.0.1:80" : "");
        assert_int_equal(tables.addresses.count, 1);
        assert_string_equal(map_pointer(&tables.addresses, inode), expected);
    }
}

TEST(a_file_lock_is_in_the_way_only_of_its_family_mode_and_bytes)
{
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        struct file_lock locks[2];
        for (size_t i = 0; i < COUNT_OF(locks); i++) {
            locks[i] = (struct file_lock){random_below(&seed, 2), random_below(&seed, 2),
                                          random_below(&seed, 8)};
            locks[i].last = locks[i].first + random_below(&seed, 4);
        }
        AUTO_FREE char *text = string_format(
            "pos:\t0\nlock:\t1: %s  ADVISORY  %s 42 fe:00:99 %d %d\n",
            locks[0].is_flock ? "FLOCK" : "POSIX", locks[0].is_exclusive ? "WRITE" : "READ",
            (int)locks[0].first, (int)locks[0].last);
        bool share_a_byte = false;
        for (uint64_t at = locks[0].first; at <= locks[0].last; at++)
            share_a_byte |= at >= locks[1].first && at <= locks[1].last;
        assert_int_equal(file_locks_parse_conflict(text, &locks[1]),
                         share_a_byte && locks[0].is_flock == locks[1].is_flock &&
                             (locks[0].is_exclusive || locks[1].is_exclusive));
    }
}

RUN_TESTS(cmocka_unit_test(random_sockets_read_back),
          cmocka_unit_test(a_file_lock_is_in_the_way_only_of_its_family_mode_and_bytes),
          cmocka_unit_test(random_stat_lines_read_back_whatever_the_name),
          cmocka_unit_test(a_name_cannot_forge_a_field),
          cmocka_unit_test(random_mappings_read_back),
          cmocka_unit_test(the_three_forms_of_a_system_call),
          cmocka_unit_test(overlapping_mappings_agree_with_a_page_table))
