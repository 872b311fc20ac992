#include "profile/latency/estimates.h"
#include "report/format.h"
#include "report/report.h"
#include "report/table_parts.h"
#include "report/tables.h"

static struct table_scale marked_if(struct table_scale scale, bool is_estimated)
{
    scale.is_estimated &= is_estimated;
    return scale;
}

void report_top_table(const struct profile *profile, const struct table_options *options,
                      FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_FREE struct function_value *values = function_tree_values(&tree, profile, options->column);
    AUTO_FREE uint32_t *order = options->by_total ? function_tree_rank_by_total(&tree, values)
                                                  : function_tree_rank(&tree, values);
    const struct table_scale scale = table_write_heading(profile, options->column, stream);
    fprintf(stream, "\n%12s %7s %12s %7s  FUNCTION\n", "SELF", "SELF%", "TOTAL", "TOTAL%");
    AUTO_FREE struct estimated *estimates = estimates_by_function(&tree, profile);
    size_t row = 0;
    for (; order[row] && (!options->most_rows || row < options->most_rows); row++) {
        table_write_cells(marked_if(scale, estimates[order[row]].self), values[order[row]].self,
                          stream);
        table_write_cells(marked_if(scale, estimates[order[row]].total), values[order[row]].total,
                          stream);
        fputc(' ', stream);
        format_short_function(&tree.functions.items[order[row]], options->name_width, stream);
        fputc('\n', stream);
    }
    int64_t rest = 0;
    size_t left_out = 0;
    for (; order[row + left_out]; left_out++)
        rest += values[order[row + left_out]].self;
    if (left_out) {
        table_write_cells(scale, rest, stream);
        fprintf(stream, "%22s(%zu more; --limit 0 shows all)\n", "", left_out);
    }
}

void report_top(const struct profile *profile, size_t column, size_t most_rows, FILE *stream)
{
    report_top_table(profile, &(struct table_options){column, most_rows}, stream);
}
