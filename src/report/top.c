#include "report/facts.h"
#include "report/format.h"
#include "report/report.h"

static void write_cells(int64_t value, double whole, const char *unit, FILE *stream)
{
    fprintf(stream, "%12s %6.1f%% ", format_value((double)value, unit).text,
            format_percent((double)value, whole));
}

static void write_heading(const struct profile *profile, size_t column, FILE *stream)
{
    const struct profile_value_type *const type = &profile->value_types.items[column];
    format_field(stream, "Profile", "%s", facts_subject(profile));
    format_field(stream, "Total", "%s %s",
                 format_value((double)profile_total(profile, column), type->unit).text, type->name);
    facts_write_caveats(profile, stream);
    fprintf(stream, "\n%12s %7s %12s %7s  FUNCTION\n", "SELF", "SELF%", "TOTAL", "TOTAL%");
}

void report_top(const struct profile *profile, size_t column, size_t most_rows, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_FREE struct function_value *values = function_tree_values(&tree, profile, column);
    AUTO_FREE uint32_t *order = function_tree_rank(&tree, values);
    const char *const unit = profile->value_types.items[column].unit;
    const double whole = (double)profile_total(profile, column);
    write_heading(profile, column, stream);
    size_t row = 0;
    for (; order[row] && (!most_rows || row < most_rows); row++) {
        write_cells(values[order[row]].self, whole, unit, stream);
        write_cells(values[order[row]].total, whole, unit, stream);
        fputc(' ', stream);
        format_function(&tree.functions.items[order[row]], stream);
        fputc('\n', stream);
    }
    int64_t rest = 0;
    size_t left_out = 0;
    for (; order[row + left_out]; left_out++)
        rest += values[order[row + left_out]].self;
    if (left_out) {
        write_cells(rest, whole, unit, stream);
        fprintf(stream, "%22s(%zu more; --limit 0 shows all)\n", "", left_out);
    }
}
