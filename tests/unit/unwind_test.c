/* Walks over made-up stacks, in a made-up program and in made-up generated code. */
#include "unit.h"
#include "unwind/unwind.h"

#include <dwarf.h>

enum { PROGRAM = 0x400000, GENERATED = 0x500000, STACK = 0x7ff000, WORD = 8, STACK_WORDS = 32 };

/* The file address of the program's first byte, which is its entry. */
enum { FIRST_ADDRESS = 0x1000 };

extern const uint8_t program[], program_end[], start_end[], by_sp[], by_sp_end[], by_fp[],
    by_fp_end[], no_table[], no_table_end[], exits[], exits_end[], exit_function[], in_start[],
    in_by_sp[], in_by_fp[], in_no_table[], in_exits[], signal_return[], lost[];
extern const uint8_t generated[], generated_end[], framed_pushed[], framed_body[], framed_return[],
    frameless[], in_frameless[], opaque[], pops_return[], returns_by_register[];
__asm__(".pushsection .rodata\n"
        "program: call *%rax; in_start: hlt; start_end:\n"
        "by_sp: sub $24, %rsp; call *%rax; in_by_sp: add $24, %rsp; ret; by_sp_end:\n"
        "by_fp: push %rbp; mov %rsp, %rbp; sub %rdi, %rsp; call *%rax\n"
        "in_by_fp: leave; ret; by_fp_end:\n"
        "no_table: push %rbx; call *%rax; in_no_table: pop %rbx; ret; no_table_end:\n"
        "exits: push %rbx; call *%rax; in_exits: mov %eax, %edi; call exit_function; exits_end:\n"
        "exit_function: hlt\n"
        "signal_return: mov $15, %eax; syscall; hlt; hlt; hlt; hlt\n"
        "lost: jmp *%rax\n"
        "program_end:\n"
        "generated: push %rbp; framed_pushed: mov %rsp, %rbp; sub $16, %rsp\n"
        "framed_body: call *%rax; leave; framed_return: ret\n"
        "frameless: push %rax; call *%rax; in_frameless: pop %rcx; ret\n"
        "opaque: jmp *%rax\n"
        "pops_return: pop %r10\n"
        "returns_by_register: lea (%rsp,%rcx,8), %rsp; push %r10; ret\n"
        "generated_end:\n"
        ".popsection");

static bool is_between(const uint8_t *label, const uint8_t *start, const uint8_t *end)
{
    return (uintptr_t)label >= (uintptr_t)start && (uintptr_t)label < (uintptr_t)end;
}

static uint64_t at(const uint8_t *label)
{
    return is_between(label, program, program_end)
               ? PROGRAM + (uintptr_t)label - (uintptr_t)program
               : GENERATED + (uintptr_t)label - (uintptr_t)generated;
}

static uint64_t slot(size_t index)
{
    return STACK + index * WORD;
}

static size_t distance(const uint8_t *start, const uint8_t *end)
{
    return (uintptr_t)end - (uintptr_t)start;
}

static struct code_position code_at(void *context, uint64_t address)
{
    (void)context;
    return (struct code_position){program, distance(program, program_end), address - FIRST_ADDRESS};
}

/* The rows are those at the calls. */
static bool row_at(void *context, uint64_t address, struct cfi_row *out)
{
    static const Dwarf_Op from_sp = {DW_OP_bregx, REGISTER_SP, 32};
    static const Dwarf_Op from_fp = {DW_OP_bregx, REGISTER_FP, 16};
    (void)context;
    const uint8_t *const place = program + (address - FIRST_ADDRESS);
    const bool uses_fp = is_between(place, by_fp, by_fp_end);
    *out = (struct cfi_row){{uses_fp ? &from_fp : &from_sp, 1}, .return_register = REGISTER_PC};
    out->registers[REGISTER_PC] = (struct cfi_register){CFI_AT_OFFSET, -WORD};
    if (uses_fp)
        out->registers[REGISTER_FP] = (struct cfi_register){CFI_AT_OFFSET, -WORD - WORD};
    return uses_fp || is_between(place, by_sp, by_sp_end);
}

static bool function_at(void *context, uint64_t address, struct image_symbol *out)
{
    const struct {
        const uint8_t *start, *end;
        const char *name;
    } functions[] = {{program, start_end, "_start"},
                     {by_fp, by_fp_end, "by_fp"},
                     {no_table, no_table_end, "no_table"},
                     {exits, exits_end, "exits"},
                     {exit_function, signal_return, "exit"}};
    (void)context;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        *out = (struct image_symbol){FIRST_ADDRESS + distance(program, functions[i].start),
                                     distance(functions[i].start, functions[i].end),
                                     functions[i].name};
        if (address - out->address < out->size)
            return true;
    }
    return false;
}

static bool find_module(void *context, uint64_t address, struct unwind_module *out)
{
    *out = address < GENERATED
               ? (struct unwind_module){PROGRAM, PROGRAM + distance(program, program_end),
                                        PROGRAM - FIRST_ADDRESS, context}
               : (struct unwind_module){GENERATED, GENERATED + distance(generated, generated_end),
                                        .is_generated = true};
    return address >= out->start && address < out->end;
}

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    memcpy(buffer, generated + (address - GENERATED), size);
    return size;
}

struct scene {
    uint64_t pc, fp; /* without `fp`, it is a sleeper's */
    uint64_t stack[STACK_WORDS];
    size_t words_at_hand; /* 0: all */
    uint64_t r10;         /* 0: unknown */
};

static struct unwind_memory memory;

/* `expected` are the callers, innermost first, up to a NULL. */
static void assert_walk(const struct scene *scene, enum unwind_end end,
                        const uint8_t *const *expected)
{
    static struct unwind_frame frames[UNWIND_MOST_FRAMES];
    static struct generated_cache cache;
    struct rule_table *const rules = rule_table_create(
        &(struct module_tables){code_at, row_at, function_at, .entry = FIRST_ADDRESS});
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, scene->pc);
    registers_set(&registers, REGISTER_SP, STACK);
    if (scene->fp)
        registers_set(&registers, REGISTER_FP, scene->fp);
    if (scene->r10)
        registers_set(&registers, REGISTER_R10, scene->r10);
    memory = (struct unwind_memory){STACK, (const uint8_t *)scene->stack,
                                    (scene->words_at_hand ?: STACK_WORDS) * WORD};
    size_t count = 0;
    assert_int_equal(unwind(&(struct unwind_target){&memory, find_module, rules, read_code, &cache},
                            &registers, frames, &count),
                     end);
    assert_int_equal(frames[0].address, scene->pc);
    size_t callers = 0;
    for (; expected[callers]; callers++)
        assert_int_equal(frames[callers + 1].address, at(expected[callers]));
    assert_int_equal(count, callers + 1);
    rule_table_destroy(rules);
}

#define CALLERS(...) ((const uint8_t *const[]){__VA_ARGS__, NULL})
#define NO_CALLERS ((const uint8_t *const[]){NULL})

static struct scene usual_scene(void)
{
    return (struct scene){
        at(in_by_sp),
        slot(6),
        {[3] = at(in_by_fp), [7] = at(in_no_table), [9] = at(in_by_sp), [13] = at(in_start)}};
}

TEST(tables_and_code_lead_to_the_entry)
{
    const struct scene scene = usual_scene();
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_no_table, in_by_sp, in_start));
    assert_int_equal(memory.lowest_read, slot(3));
    assert_int_equal(memory.highest_read, slot(13));
}

TEST(each_way_to_fall_short_is_told)
{
    struct scene scene = usual_scene();
    scene.words_at_hand = 13;
    assert_walk(&scene, UNWIND_NO_MEMORY, CALLERS(in_by_fp, in_no_table, in_by_sp));
    scene = usual_scene();
    scene.fp = 0;
    assert_walk(&scene, UNWIND_NO_REGISTER, CALLERS(in_by_fp));
    scene = usual_scene();
    scene.stack[13] = 0;
    assert_walk(&scene, UNWIND_NO_MODULE, CALLERS(in_by_fp, in_no_table, in_by_sp));
    assert_walk(&(struct scene){at(lost), slot(0), {0, at(in_start)}}, UNWIND_NO_RULE, NO_CALLERS);
}

TEST(a_derived_frame_must_lead_to_a_return_address)
{
    assert_walk(&(struct scene){at(in_no_table), 1, {0, at(in_start)}}, UNWIND_COMPLETE,
                CALLERS(in_start));
    assert_walk(&(struct scene){at(in_no_table), 1, {0, at(in_no_table) + 1}}, UNWIND_NO_RULE,
                NO_CALLERS);
}

TEST(a_function_that_ends_in_exit_has_a_caller)
{
    assert_walk(&(struct scene){at(in_by_sp), 1, {[3] = at(in_exits), [5] = at(in_start)}},
                UNWIND_COMPLETE, CALLERS(in_exits, in_start));
}

TEST(a_signal_leads_to_the_instruction_that_it_interrupted)
{
    struct scene scene = {at(in_by_sp), 1, {[3] = at(signal_return), [30] = at(in_start)}};
    scene.stack[4 + signal_frame_offset(REGISTER_PC) / WORD] = at(no_table);
    scene.stack[4 + signal_frame_offset(REGISTER_SP) / WORD] = slot(30);
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(signal_return, no_table, in_start));
}

TEST(a_frame_pointer_that_points_at_itself_ends)
{
    static struct unwind_frame frames[UNWIND_MOST_FRAMES];
    const uint64_t stack[] = {slot(0), at(in_by_fp)};
    struct rule_table *const rules =
        rule_table_create(&(struct module_tables){code_at, row_at, function_at});
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, at(in_by_fp));
    registers_set(&registers, REGISTER_SP, STACK);
    registers_set(&registers, REGISTER_FP, STACK);
    memory = (struct unwind_memory){STACK, (const uint8_t *)stack, sizeof stack};
    size_t count = 0;
    assert_int_equal(
        unwind(&(struct unwind_target){&memory, find_module, rules}, &registers, frames, &count),
        UNWIND_TOO_DEEP);
    rule_table_destroy(rules);
}

/* In each scene the frame pointer, followed blindly, leads straight to the entry. */
static struct scene under_by_fp(const uint8_t *place, size_t return_slot)
{
    struct scene scene = {at(place), slot(8), {[9] = at(in_start)}};
    scene.stack[return_slot] = at(in_by_fp);
    return scene;
}

TEST(generated_code_without_a_frame_keeps_its_caller)
{
    const uint8_t *const places[] = {generated, framed_return, frameless};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const struct scene scene = under_by_fp(places[i], 0);
        assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_start));
    }
    struct scene scene = under_by_fp(framed_pushed, 1);
    scene.stack[0] = scene.fp;
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_start));
    scene = under_by_fp(in_by_sp, 5);
    scene.stack[3] = at(in_frameless);
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_frameless, in_by_fp, in_start));
}

TEST(a_stale_return_address_in_a_generated_frame_is_passed_over)
{
    const struct scene scene = {
        at(framed_body), slot(2), {at(in_by_sp), 0, slot(8), at(in_by_fp), [9] = at(in_start)}};
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_start));
}

TEST(a_generated_frame_that_points_at_itself_is_walked_once)
{
    const struct scene scene = {at(framed_body), slot(2), {0, 0, slot(2), at(framed_body)}};
    assert_walk(&scene, UNWIND_NO_RULE, CALLERS(framed_body));
}

TEST(generated_code_that_drops_its_arguments_keeps_its_caller)
{
    struct scene scene = {at(pops_return), slot(8), {at(in_by_fp), [9] = at(in_start)}};
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_start));
    scene =
        (struct scene){at(returns_by_register), slot(8), {[9] = at(in_start)}, .r10 = at(in_by_fp)};
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_by_fp, in_start));
}

TEST(generated_code_that_shows_no_way_is_not_guessed_at)
{
    struct scene scene = under_by_fp(opaque, 0);
    assert_walk(&scene, UNWIND_NO_RULE, NO_CALLERS);
    scene = (struct scene){at(returns_by_register), slot(8), {[9] = at(in_start)}};
    assert_walk(&scene, UNWIND_NO_REGISTER, NO_CALLERS);
    scene.r10 = at(in_by_fp) + 1;
    assert_walk(&scene, UNWIND_NO_RULE, NO_CALLERS);
    /* With no return address below it, the frame pointer is its own. */
    scene.pc = at(opaque);
    assert_walk(&scene, UNWIND_COMPLETE, CALLERS(in_start));
}

RUN_TESTS(cmocka_unit_test(tables_and_code_lead_to_the_entry),
          cmocka_unit_test(each_way_to_fall_short_is_told),
          cmocka_unit_test(a_derived_frame_must_lead_to_a_return_address),
          cmocka_unit_test(a_function_that_ends_in_exit_has_a_caller),
          cmocka_unit_test(a_signal_leads_to_the_instruction_that_it_interrupted),
          cmocka_unit_test(a_frame_pointer_that_points_at_itself_ends),
          cmocka_unit_test(generated_code_without_a_frame_keeps_its_caller),
          cmocka_unit_test(a_stale_return_address_in_a_generated_frame_is_passed_over),
          cmocka_unit_test(a_generated_frame_that_points_at_itself_is_walked_once),
          cmocka_unit_test(generated_code_that_drops_its_arguments_keeps_its_caller),
          cmocka_unit_test(generated_code_that_shows_no_way_is_not_guessed_at))
