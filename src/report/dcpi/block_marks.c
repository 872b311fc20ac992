#include "report/dcpi/block_marks.h"

#include "base/text.h"
#include "image/source_lines.h"
#include "report/dcpi/instruction_text.h"
#include "report/format.h"

#include <inttypes.h>

enum { MOST_HEAVIEST = 5, LEAST_HEAVY_PERCENT = 5 };

/* The innermost comes first. The caller frees the items. */
static struct block_list loops_starting_at(const struct block_marks *marks, uint32_t block)
{
    struct block_list found = {0};
    for (uint32_t loop = marks->loops.of_block[block];
         loop && marks->loop_shares[loop].first == block; loop = marks->loops.all.items[loop].outer)
        if (marks->loop_shares[loop].amount)
            vector_push(&found, loop);
    return found;
}

void block_marks_init(struct block_marks *marks, const struct block_graph *graph, int64_t whole)
{
    *marks = (struct block_marks){graph, whole};
    loops_init(&marks->loops, graph);
    marks->loop_shares = memory_zeroed(marks->loops.all.count, sizeof *marks->loop_shares);
    marks->block_amounts = memory_zeroed(graph->blocks.count, sizeof *marks->block_amounts);
    vector_for_each (step, &graph->steps)
        marks->block_amounts[step->block] += step->taken;
    for (uint32_t block = block_graph_switch(graph); block--;) {
        marks->loop_shares[marks->loops.of_block[block]].own += marks->block_amounts[block];
        for (uint32_t loop = marks->loops.of_block[block]; loop;
             loop = marks->loops.all.items[loop].outer) {
            struct loop_share *const share = &marks->loop_shares[loop];
            share->amount += marks->block_amounts[block];
            share->first = block;
            share->last = MAX(share->last, block);
        }
    }
    for (uint32_t block = 0, number = 0; block < block_graph_switch(graph); block++) {
        AUTO_FREE struct block_list starting = loops_starting_at(marks, block);
        while (starting.count)
            marks->loop_shares[starting.items[--starting.count]].number = ++number;
    }
}

void block_marks_deinit(struct block_marks *marks)
{
    loops_deinit(&marks->loops);
    free(marks->loop_shares);
    free(marks->block_amounts);
}

static double percent_of(const struct block_marks *marks, int64_t amount)
{
    return format_percent((double)amount, (double)marks->whole);
}

static void write_place_in_loop(const struct block_marks *marks, uint32_t loop, FILE *stream)
{
    while (loop && !marks->loop_shares[loop].number)
        loop = marks->loops.all.items[loop].outer;
    if (loop)
        fprintf(stream, ", in loop %" PRIu32, marks->loop_shares[loop].number);
}

static int compare_taken(const void *left, const void *right)
{
    const struct code_step *const a = left, *const b = right;
    return COMPARE(b->taken, a->taken) ?: COMPARE(a->address, b->address);
}

void block_marks_write_heaviest(const struct block_marks *marks, struct image *image, FILE *stream)
{
    AUTO_VECTOR(struct code_step) heavy = {0};
    vector_for_each (step, &marks->graph->steps)
        if (percent_of(marks, step->taken) >= LEAST_HEAVY_PERCENT)
            vector_push(&heavy, *step);
    vector_sort(&heavy, compare_taken);
    heavy.count = MIN(heavy.count, MOST_HEAVIEST);
    vector_for_each (step, &heavy) {
        fprintf(stream, "# heaviest: %.2f%% at %" PRIx64, percent_of(marks, step->taken),
                step->address);
        const struct source_frame *frames = NULL;
        if (image_source_frames(image, step->address, &frames) && frames->file && frames->line) {
            fputs(", ", stream);
            text_write_escaped(stream, text_base_name(frames->file), NULL);
            fprintf(stream, ":%" PRIu32, frames->line);
        }
        write_place_in_loop(marks, marks->loops.of_block[step->block], stream);
        AUTO_FREE char *text = instruction_text(image, step->address);
        fprintf(stream, ": %s\n", text ?: "(bad)");
    }
}

static void write_share(const struct block_marks *marks, uint32_t first, uint32_t last,
                        int64_t amount, FILE *stream)
{
    const struct block_graph *const graph = marks->graph;
    fprintf(stream, " %" PRIx64 "-%" PRIx64 ": %.2f%%",
            graph->steps.items[graph->blocks.items[first].first].address,
            graph->steps.items[graph->blocks.items[last].end - 1].address,
            percent_of(marks, amount));
}

static void write_loop(const struct block_marks *marks, uint32_t loop, FILE *stream)
{
    const struct loop_share *const share = &marks->loop_shares[loop];
    fprintf(stream, "# loop %" PRIu32 ",", share->number);
    write_share(marks, share->first, share->last, share->amount, stream);
    if (share->own != share->amount)
        fprintf(stream, " (%.2f%% without its inner loops)", percent_of(marks, share->own));
    write_place_in_loop(marks, marks->loops.all.items[loop].outer, stream);
    fputc('\n', stream);
}

bool block_marks_write_before(const struct block_marks *marks, const struct code_step *step,
                              FILE *stream)
{
    const uint32_t block = step->block;
    if (step != &marks->graph->steps.items[marks->graph->blocks.items[block].first])
        return false;
    AUTO_FREE struct block_list starting = loops_starting_at(marks, block);
    if (!starting.count && !marks->block_amounts[block] &&
        !(block && marks->block_amounts[block - 1]))
        return false;
    while (starting.count)
        write_loop(marks, starting.items[--starting.count], stream);
    fputs("# block", stream);
    write_share(marks, block, block, marks->block_amounts[block], stream);
    write_place_in_loop(marks, marks->loops.of_block[block], stream);
    fputc('\n', stream);
    return true;
}
