/* Checks the emulator and the access finder against the processor, on real programs.
 *
 * A program is interrupted as a sample would interrupt it, and then single-stepped until it is back
 * at the same instruction, so that the true history of that sample is known. The emulator runs in
 * step with it. True addresses are worked out here from the decoder, not by the code under test. */
#include "unit.h"

#include "arch/interface/access_finder.h"
#include "arch/x86_64/decoder.h"
#include "arch/x86_64/emulate/machine.h"
#include "arch/x86_64/emulate/routine.h"
#include "target/memory.h"
#include "target/thread_code.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SAMPLES = 1000, /* of each program */
    LEAST_STEPS = 12,
    MOST_STEPS = 40,
    MOST_STEPS_ON = 100,
    LOOK_BACK = 8,
    STACK_BYTES = 2048,
    INPUT_LINES = 1500000,
    KIND_COUNT = FINDING_UNMAPPED + 1,
};

struct step {
    struct operation operation;
    struct registers before;
    uint64_t address; /* of its memory operand, or 0 */
};

struct subject {
    pid_t pid;
    struct process_tree tree;
    struct code_source code;
    struct access_finder *finder;
    struct shadow_memory memory;
    struct step trace[MOST_STEPS + 1];
    size_t emulated, wrongly_emulated;
    size_t found[KIND_COUNT], right[KIND_COUNT], unchecked;
    size_t miscalculated; /* the right instruction, but from the registers a wrong address */
};

static uint64_t register_value(const struct saved_registers *saved, ZydisRegister name)
{
    const uint64_t values[] = {saved->user.rax, saved->user.rcx, saved->user.rdx, saved->user.rbx,
                               saved->user.rsp, saved->user.rbp, saved->user.rsi, saved->user.rdi,
                               saved->user.r8,  saved->user.r9,  saved->user.r10, saved->user.r11,
                               saved->user.r12, saved->user.r13, saved->user.r14, saved->user.r15};
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? values[name - ZYDIS_REGISTER_RAX]
               : 0;
}

static uint64_t true_address(const struct decoded *decoded, const struct saved_registers *saved)
{
    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *const operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
            decoded->info.mnemonic == ZYDIS_MNEMONIC_NOP ||
            decoded->info.meta.category == ZYDIS_CATEGORY_PREFETCH)
            continue;
        const bool pushes = i >= decoded->info.operand_count_visible &&
                            operand->mem.base == ZYDIS_REGISTER_RSP &&
                            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
        return register_value(saved, operand->mem.base) +
               register_value(saved, operand->mem.index) * operand->mem.scale +
               (uint64_t)operand->mem.disp.value - (pushes ? 8 : 0) +
               (operand->mem.base == ZYDIS_REGISTER_RIP ? saved->user.rip + decoded->info.length
                                                        : 0) +
               (operand->mem.segment == ZYDIS_REGISTER_FS ? saved->user.fs_base : 0);
    }
    return 0;
}

static void observe(pid_t pid, struct step *out)
{
    struct saved_registers saved;
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    struct decoded decoded;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &saved), 0);
    const size_t size = target_read(pid, saved.user.rip, bytes, sizeof bytes);
    assert_true(decoder_decode(bytes, size, &decoded));
    assert_true(operation_decode(bytes, size, saved.user.rip, &out->operation));
    registers_from_ptrace(&saved, &out->before);
    out->address = true_address(&decoded, &saved);
}

static bool has_stopped(pid_t pid)
{
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFSTOPPED(status);
}

/* False at what cannot be stepped over in one go. */
static bool advance(pid_t pid, const struct step *from, struct step *to)
{
    if (from->operation.opcode == OP_SYSTEM_CALL || from->operation.repeats)
        return false;
    assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
    assert_true(has_stopped(pid));
    observe(pid, to);
    return true;
}

/* Returns the number of steps taken, or 0 if this sample is of no use. */
static size_t record_trace(struct subject *subject)
{
    struct step *const trace = subject->trace;
    struct machine machine, truth;
    machine_init(&machine, &trace->before);
    shadow_memory_reset(&subject->memory,
                        &(struct memory_source){subject->code.read, subject->code.context});
    for (size_t i = 1; i <= MOST_STEPS; i++) {
        const struct bits next =
            machine_step(&machine, &trace[i - 1].operation, (struct machine_bus){&subject->memory});
        if (!advance(subject->pid, &trace[i - 1], &trace[i]))
            return 0;
        machine_init(&truth, &trace[i].before);
        subject->emulated++;
        if (!machine_merge(&truth, &machine) ||
            bits_conflict(next, bits_exactly(trace[i].operation.address))) {
            print_message("wrongly emulated at 0x%" PRIx64 ", opcode %d\n",
                          trace[i - 1].operation.address, trace[i - 1].operation.opcode);
            subject->wrongly_emulated++;
        }
        machine = truth;
        if (i >= LEAST_STEPS && trace[i].operation.address == trace->operation.address)
            return i;
    }
    return MOST_STEPS;
}

/* The access that a sample after `count` steps stands for, or NULL. */
static const struct step *latest_access(const struct step *trace, size_t count)
{
    const bool is_dividing = trace[count].operation.opcode == OP_DIVIDE && !trace[count].address;
    for (const struct step *step = trace + count - 1; step >= trace + count - LOOK_BACK; step--)
        if (step->address || step->operation.is_slow || is_dividing)
            return step->address ? step : NULL;
    return NULL;
}

static bool step_on_to(struct subject *subject, struct step *step, uint64_t instruction)
{
    for (size_t i = 0; i < MOST_STEPS_ON && step->operation.address != instruction; i++)
        if (!advance(subject->pid, step, step))
            return false;
    return step->operation.address == instruction;
}

static void check_sample(struct subject *subject, size_t count)
{
    struct step now = subject->trace[count];
    uint8_t stack[STACK_BYTES];
    const struct finder_sample sample = {
        now.before, stack,
        target_read(subject->pid, now.before.value[REGISTER_SP], stack, sizeof stack)};
    const struct finding finding = access_finder_find(subject->finder, &subject->code, &sample);
    const struct step *truth = latest_access(subject->trace, count);
    if (finding.kind == FINDING_NEXT_EXECUTION) {
        if (!step_on_to(subject, &now, finding.instruction)) {
            subject->unchecked++;
            return;
        }
        truth = truth && truth->operation.address == finding.instruction ? &now : NULL;
    }
    subject->found[finding.kind]++;
    subject->miscalculated += finding.kind == FINDING_REGISTERS && truth &&
                              truth->operation.address == finding.instruction &&
                              truth->address != finding.accesses[0].address;
    subject->right[finding.kind] +=
        finding.access_count ? truth && truth->address == finding.accesses[0].address : !truth;
}

static void start(struct subject *subject, char *const *argv)
{
    subject->pid = fork();
    if (!subject->pid) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execvp(argv[0], argv);
        _exit(127);
    }
    if (!has_stopped(subject->pid)) {
        print_message("%s is not installed\n", argv[0]);
        skip();
    }
    ptrace(PTRACE_SETOPTIONS, subject->pid, NULL, PTRACE_O_EXITKILL);
    assert_non_null(process_tree_adopt(&subject->tree, subject->pid));
    subject->code = thread_code_source(process_tree_thread(&subject->tree, subject->pid));
    subject->finder = access_finder_create();
}

/* False if the program was in the kernel, or in a library that was loaded since the last look. */
static bool interrupt(struct subject *subject)
{
    assert_int_equal(ptrace(PTRACE_CONT, subject->pid, NULL, NULL), 0);
    usleep(500);
    kill(subject->pid, SIGSTOP);
    assert_true(has_stopped(subject->pid));
    observe(subject->pid, subject->trace);
    struct address_space *const space = &process_tree_process(&subject->tree, subject->pid)->space;
    if (!address_space_find(space, subject->trace->operation.address))
        address_space_load(space, &subject->tree.files, subject->pid);
    return ptrace(PTRACE_PEEKUSER, subject->pid, offsetof(struct saved_registers, user.orig_rax),
                  NULL) < 0;
}

static void judge(const struct subject *subject)
{
    const size_t *const found = subject->found, *const right = subject->right;
    size_t lost = 0, answered = 0, answered_rightly = 0;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        *(kind > FINDING_NO_MEMORY ? &lost : &answered) += found[kind];
        answered_rightly += kind > FINDING_NO_MEMORY ? 0 : right[kind];
    }
    print_message("%zu instructions, %zu wrong. Right: by registers %zu/%zu, replay %zu/%zu, next "
                  "execution %zu/%zu (%zu too far to check), no memory %zu/%zu. Lost: %zu\n",
                  subject->emulated, subject->wrongly_emulated, right[FINDING_REGISTERS],
                  found[FINDING_REGISTERS], right[FINDING_REPLAY], found[FINDING_REPLAY],
                  right[FINDING_NEXT_EXECUTION], found[FINDING_NEXT_EXECUTION], subject->unchecked,
                  right[FINDING_NO_MEMORY], found[FINDING_NO_MEMORY], lost);
    assert_int_equal(subject->wrongly_emulated, 0);

    assert_true(subject->miscalculated <= SAMPLES / 100);
    assert_true(lost <= SAMPLES / 10);
    assert_true(answered_rightly >= answered * 9 / 10);
}

static void check_program(char *const *argv)
{
    AUTO_FREE struct subject *subject = memory_zeroed(1, sizeof *subject);
    start(subject, argv);
    for (size_t samples = 0; samples < SAMPLES;) {
        const size_t count = interrupt(subject) ? record_trace(subject) : 0;
        if (count) {
            check_sample(subject, count);
            samples++;
        }
    }
    kill(subject->pid, SIGKILL);
    assert_false(has_stopped(subject->pid));
    access_finder_destroy(subject->finder);
    process_tree_deinit(&subject->tree);
    judge(subject);
}

/* A path to lines of random words, for a child. */
static char *large_input(void)
{
    static char path[32];
    static FILE *file;
    if (file)
        return path;
    assert_non_null(file = tmpfile());
    uint64_t seed = 1;
    for (size_t i = 0; i < INPUT_LINES; i++)
        fprintf(file, "%" PRIx64 " line %" PRIu64 "\n", hash_word(random_below(&seed, 5000)),
                random_below(&seed, 1000000));
    fflush(file);
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    return path;
}

TEST(sqlite)
{
    check_program((char *[]){"sqlite3", ":memory:",
                             "create table t(a, b); create index i on t(b); with recursive n(x) as "
                             "(select 1 union all select x + 1 from n) insert into t select x, "
                             "hex(x * 7919 % 1000003) from n limit 100000000",
                             NULL});
}

TEST(xz)
{
    check_program((char *[]){"xz", "-T1", "-c", "-f", large_input(), NULL});
}

TEST(sort)
{
    char *const input = large_input();
    check_program((char *[]){"sort", "--parallel=1", "-S1G", "-k3", input, input, input, NULL});
}

RUN_TESTS(cmocka_unit_test(sqlite), cmocka_unit_test(xz), cmocka_unit_test(sort))
