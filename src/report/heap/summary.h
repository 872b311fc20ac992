/* The answer of a heap profile in a few sentences, for the text and for the page. */
#pragma once

#include "profile/heap/sites.h"
#include "report/fact_list.h"

/* Appends what is still held, the peak and the churn. */
void heap_add_totals(struct facts *facts, const struct heap_sites *sites);
/* Appends resident memory, what sets it apart from the heap, and the program's own mappings. */
void heap_add_other_memory(struct facts *facts, const struct heap_sites *sites);
/* The sites that were still growing at the end. NULL if none was; the caller frees it. */
char *heap_describe_growth(const struct heap_sites *sites);
