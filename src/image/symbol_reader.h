/* The tables that name or bound an image's code, each read into one common form. */
#pragma once

#include "base/arena.h"
#include "image/elf_file.h"
#include "image/symbol.h"

struct symbol_list {
    struct image_symbol *items;
    size_t count, capacity;
};

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_LABEL, /* in code, but without a type or a size: its size is what its section has left */
    SYMBOL_VARIABLE,
    SYMBOL_THREAD_VARIABLE,
};

/* Those of one kind that lie at least partly between two addresses, both included. */
struct symbol_choice {
    enum symbol_kind kind;
    uint64_t first, last;
    const char *name; /* NULL for any */
};

/* Each appends to `out`, in no order, and copies the names to `names`. */
void symbols_read_elf(const struct elf_file *file, struct symbol_choice choice, struct arena *names,
                      struct symbol_list *out);
void symbols_read_unwind_table(const struct elf_file *file, struct symbol_list *out);
/* `functions`, which is sorted, names the entries that lead to the image's own IFUNCs. */
void symbols_read_plt(const struct elf_file *file, const struct symbol_list *functions,
                      struct arena *names, struct symbol_list *out);
bool symbols_plt_holds(const struct elf_file *file, uint64_t address);
void symbols_read_slots(const struct elf_file *file, struct arena *names, struct symbol_list *out);

/* The name of entry `index` of the dynamic symbol table, in the file's own bytes; or "". */
const char *symbols_dynamic_name(const struct elf_file *file, uint64_t index);
