/* Usage: jit_dump [buffered] [cycles] [stay]. A compiler that logs its code in ./jit-PID.dump. The
 * same instructions stand at one address as `first` and then as `second`, which then moves and
 * gives way to `third`; `lasting` is never replaced. Each calls a function of its own name in this
 * file, so a stack tells which name is right. Line 10 of a piece is its loop, and line 20 its call.
 * With `stay` it runs on in `third`. */
#include "generated_code.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SLOT_SIZE = 64, RUN_MS = 100, SPINS = 20000, LOAD = 0, MOVE = 1, LINES = 2 };

LABELS pattern_call[];
DEFINE_CODE(pattern, CODE_ENTER CODE_COUNT_SECOND_DOWN "pattern_call:" CODE_CALL_FIRST CODE_LEAVE);

#define CALLEE(name, step) \
    __attribute__((noinline)) static void name(void) \
    { \
        for (volatile long i = 0; i < (long)SPINS * (step); i = i + (step)) \
            continue; \
    }
CALLEE(under_first, 1)
CALLEE(under_second, 2)
CALLEE(under_third, 3)
CALLEE(under_lasting, 4)

static FILE *dump;
static int is_buffered;

static uint64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void put(const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, dump);
    if (!is_buffered)
        fflush(dump);
}

static void put_words(const uint64_t *words, size_t count)
{
    put(words, count * sizeof *words);
}

static void begin_record(uint64_t kind, uint64_t size)
{
    put_words((uint64_t[]){kind | (size + 16) << 32, now_ns(CLOCK_MONOTONIC)}, 2);
}

static void load(char *code, const char *name)
{
    static const char file[] = "/toy/program.toy", same_file[] = "\xff";
    const uint64_t at = (uint64_t)code, size = pattern_end - pattern;
    copy_code(code, pattern, pattern_end);
    begin_record(LINES, 48 + sizeof file + sizeof same_file);
    put_words((uint64_t[]){at, 2, at, 10}, 4);
    put(file, sizeof file);
    put_words((uint64_t[]){at + (pattern_call - pattern), 20}, 2);
    put(same_file, sizeof same_file);
    begin_record(LOAD, 40 + strlen(name) + 1 + size);
    put_words((uint64_t[]){getpid(), at, at, size, 0}, 5);
    put(name, strlen(name) + 1);
    put(code, size);
}

static void move(char *from, char *to)
{
    const uint64_t size = pattern_end - pattern;
    memcpy(to, from, size);
    begin_record(MOVE, 48);
    put_words((uint64_t[]){getpid(), (uint64_t)to, (uint64_t)from, (uint64_t)to, size, 0}, 6);
}

static void run(char *code, void (*callee)(void))
{
    const uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + RUN_MS * 1000000L;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        ((void (*)(void (*)(void), long))code)(callee, 2L * SPINS);
    /* A location stands for a slice of time, which must not reach into the next piece. */
    usleep(20000);
}

int main(int count, char **words)
{
    static char buffer[1 << 16];
    uint64_t flags = 0;
    int stays = 0;
    for (int i = 1; i < count; i++) {
        is_buffered |= !strcmp(words[i], "buffered");
        flags |= !strcmp(words[i], "cycles");
        stays |= !strcmp(words[i], "stay");
    }
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    char *const code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dump = fopen(path, "w+");
    if (!dump || code == MAP_FAILED ||
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    setvbuf(dump, buffer, _IOFBF, sizeof buffer);
    put((uint32_t[]){0x4a695444, 1, 40, 62, 0, getpid()}, 24);
    put_words((uint64_t[]){now_ns(CLOCK_MONOTONIC), flags}, 2);

    load(code + 2L * SLOT_SIZE, "lasting");
    load(code, "first");
    run(code, under_first);
    load(code, "second");
    run(code, under_second);
    move(code, code + SLOT_SIZE);
    load(code, "third");
    run(code + SLOT_SIZE, under_second);
    run(code, under_third);
    run(code + 2L * SLOT_SIZE, under_lasting);
    if (stays)
        write(1, "ready\n", 6);
    while (stays)
        run(code, under_third);
    return fclose(dump);
}
