#include "profile/diff/stable_names.h"

#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"

/* Whether `tail` is nothing but suffixes such as ".isra.0" and ".cold". Go's names have dots too.
 */
static bool is_clone_suffix(const char *tail)
{
    static const char *const words[] = {".isra", ".constprop", ".part",       ".cold",
                                        ".llvm", ".lto_priv",  ".localalias", ".__uniq"};
    while (*tail) {
        size_t i = 0;
        while (i < COUNT_OF(words) && !text_starts_with(tail, words[i]))
            i++;
        if (i == COUNT_OF(words))
            return false;
        tail += strlen(words[i]);
        const size_t digits = *tail == '.' ? strspn(tail + 1, "0123456789") : 0;
        tail += digits ? digits + 1 : 0;
    }
    return true;
}

size_t stable_name_length(const char *name)
{
    enum { RUST_HASH_DIGITS = 16, LONGEST_SUFFIXES = 128 };
    const char *const clone = strstr(name, " [clone .");
    size_t length = clone ? (size_t)(clone - name) : strlen(name);
    for (size_t i = length > LONGEST_SUFFIXES ? length - LONGEST_SUFFIXES : 1; i < length; i++)
        if (name[i] == '.' && is_clone_suffix(name + i))
            length = i;
    const size_t hash_length = strlen("::h") + RUST_HASH_DIGITS;
    if (length > hash_length && text_starts_with(name + length - hash_length, "::h") &&
        strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS)
        length -= hash_length;
    return length;
}

/* "" if the profile is of no one program. */
static const char *program_of(const struct profile *profile)
{
    const char *const path = profile_property(profile, PROPERTY_PATH);
    vector_for_each (mapping, &profile->mappings)
        if (path ? text_equal(mapping->path, path)
                 : mapping->kind == MAPPING_EXECUTABLE && !*profile_tool(profile))
            return text_base_name(mapping->path);
    /* A script, or a program that was run through a link. */
    const char *only = "";
    vector_for_each (mapping, &profile->mappings) {
        if (path && mapping->kind == MAPPING_EXECUTABLE && *only)
            return "";
        if (path && mapping->kind == MAPPING_EXECUTABLE)
            only = text_base_name(mapping->path);
    }
    return only;
}

static const char *stable_image(struct stable_names *names, const char *image)
{
    if (*image && names->program && text_equal(image, names->own_program))
        return names->program;
    const char *const version = strstr(image, ".so.");
    return string_pool_intern_bytes(&names->strings, image,
                                    version ? (size_t)(version - image) + strlen(".so")
                                            : strlen(image));
}

void stable_names_learn(struct stable_names *names, const struct profile *profile)
{
    names->own_program = program_of(profile);
    if (!names->program && *names->own_program)
        names->program = string_pool_intern(&names->strings, names->own_program);
    stable_scripts_learn(&names->scripts, profile);
    vector_for_each (mapping, &profile->mappings) {
        const uintptr_t image = (uintptr_t)stable_image(names, text_base_name(mapping->path));
        const uintptr_t build = (uintptr_t)string_pool_intern(
            &names->strings, *mapping->build_id ? mapping->build_id : mapping->content_hash);
        struct map_entry *const known = map_find(&names->builds, image);
        if (!known)
            map_insert(&names->builds, image)->value = build;
        else if (known->value != build)
            known->value = 0;
    }
}

static void rename_function(struct named_function *function, struct string_pool *pool,
                            void *context)
{
    struct stable_names *const names = context;
    if (function->is_script) {
        function->name = stable_scripts_name(function->name);
        if (*function->file)
            function->image = stable_scripts_file(&names->scripts, function->file);
        return;
    }
    const char *const image = stable_image(names, function->image);
    const char *const offset = *image && text_starts_with(function->name, function->image)
                                   ? function->name + strlen(function->image)
                                   : "";
    if (!text_starts_with(offset, "+0x")) {
        function->name =
            string_pool_intern_bytes(pool, function->name, stable_name_length(function->name));
    } else if (map_pointer(&names->builds, (uintptr_t)image)) {
        AUTO_FREE char *name = string_format("%s%s", image, offset);
        function->name = string_pool_intern(pool, name);
    } else {
        function->name = UNNAMED_CODE;
    }
    function->image = image;
}

void stable_names_add(struct stable_names *names, struct function_tree *tree,
                      const struct profile *profile)
{
    names->own_program = program_of(profile);
    stable_scripts_begin(&names->scripts, profile);
    function_tree_add(tree, profile, rename_function, names);
}

void stable_names_deinit(struct stable_names *names)
{
    string_pool_deinit(&names->strings);
    map_deinit(&names->builds);
    stable_scripts_deinit(&names->scripts);
}
