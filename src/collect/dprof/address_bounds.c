#include "collect/dprof/address_bounds.h"

#include "base/number.h"
#include "base/text.h"
#include "image/symbols.h"

#include <ctype.h>

static struct error *parse_bound(struct address_bound *bound)
{
    const char *text = bound->text;
    if (!text || number_parse(text, &bound->offset))
        return NULL;
    const char *const colon = strchr(text, ':');
    if (colon && colon[1] != ':') {
        bound->image = string_format("%.*s", (int)(colon - text), text);
        text = colon + 1;
    }
    const char *const plus = strrchr(text, '+');
    bound->has_offset = plus && number_parse(plus + 1, &bound->offset);
    bound->symbol = string_format(
        "%.*s", (int)(bound->has_offset ? (size_t)(plus - text) : strlen(text)), text);
    if (!*bound->symbol || isdigit((unsigned char)*text) || *text == '-')
        return error_usage("%s takes an address (decimal, or hex after 0x) or a symbol, not '%s'",
                           bound->option, bound->text);
    return NULL;
}

static struct error *inverted(const struct address_bounds *bounds)
{
    return error_usage("%s %s is above %s %s, so no sample could be kept", bounds->least.option,
                       bounds->least.text, bounds->most.option, bounds->most.text);
}

static bool is_number(const struct address_bound *bound)
{
    return bound->text && !bound->symbol;
}

struct error *address_bounds_parse(struct address_bounds *bounds)
{
    TRY(parse_bound(&bounds->least));
    TRY(parse_bound(&bounds->most));
    const bool are_numbers = is_number(&bounds->least) && is_number(&bounds->most);
    return are_numbers && bounds->least.offset > bounds->most.offset ? inverted(bounds) : NULL;
}

/* A C++ function may be named without its parameters. */
static bool is_spelt(const char *linked, const char *wanted)
{
    AUTO_FREE char *name = demangle(linked);
    return text_starts_with(name, wanted) && strchr("(", name[strlen(wanted)]);
}

static const struct image_symbol *find_symbol(struct image *image, const char *name)
{
    const struct image_symbols tables[] = {image_variables(image), image_functions(image)};
    bool (*const tests[])(const char *, const char *) = {text_equal, is_spelt};
    for (size_t test = 0; test < COUNT_OF(tests); test++)
        for (size_t table = 0; table < COUNT_OF(tables); table++)
            vector_for_each (symbol, &tables[table])
                if (symbol->name && tests[test](symbol->name, name))
                    return symbol;
    return NULL;
}

static bool find_in_image(const struct address_bound *bound, bool is_most, struct image *image,
                          uint64_t *out)
{
    const struct image_symbol *const symbol = find_symbol(image, bound->symbol);
    if (symbol)
        *out = symbol->address +
               (is_most && !bound->has_offset && symbol->size ? symbol->size - 1 : bound->offset);
    return symbol;
}

static struct error *check_bound(const struct address_bound *bound, bool is_most,
                                 struct image *program, const char *path, uint64_t *out)
{
    if (!bound->symbol || bound->image || (program && find_in_image(bound, is_most, program, out)))
        return NULL;
    return error_remedy(
        error_usage("%s: %s has no function or variable '%s'", bound->option, path, bound->symbol),
        "For one in a library, or in a program that it starts, write IMAGE:SYMBOL, as in "
        "libc.so.6:malloc.");
}

struct error *address_bounds_check(const struct address_bounds *bounds, const char *program)
{
    if (!bounds->least.symbol && !bounds->most.symbol)
        return NULL;
    struct image *image = NULL;
    error_destroy(image_open(program, &image)); /* a script has no symbols, which is said below */
    uint64_t least = 0, most = UINT64_MAX;
    struct error *const error = check_bound(&bounds->least, false, image, program, &least)
                                    ?: check_bound(&bounds->most, true, image, program, &most);
    if (image)
        image_release(image);
    return error || least <= most ? error : inverted(bounds);
}

/* "libc" stands for libc.so.6. */
static bool is_in(const struct address_bound *bound, const struct image_info *info)
{
    if (!bound->image)
        return info->is_executable;
    const char *const name = text_base_name(bound->image);
    return text_equal(info->soname, name) ||
           (text_starts_with(info->name, name) && strchr(".", info->name[strlen(name)]));
}

static bool resolve(const struct address_bound *bound, bool is_most,
                    const struct address_space *space, uint64_t *out)
{
    if (!bound->symbol) {
        *out = bound->text || !is_most ? bound->offset : UINT64_MAX;
        return true;
    }
    vector_for_each (module, &space->modules) {
        struct image *const image = module->file ? module->file->image : NULL;
        if (image && is_in(bound, image_info(image)) && find_in_image(bound, is_most, image, out)) {
            *out += module->bias;
            return true;
        }
    }
    return false;
}

bool address_bounds_resolve(const struct address_bounds *bounds, const struct address_space *space,
                            struct address_range *out)
{
    if (resolve(&bounds->least, false, space, &out->least) &&
        resolve(&bounds->most, true, space, &out->most))
        return true;
    *out = (struct address_range){1, 0};
    return false;
}

void address_bounds_deinit(struct address_bounds *bounds)
{
    free(TAKE(bounds->least.image));
    free(TAKE(bounds->least.symbol));
    free(TAKE(bounds->most.image));
    free(TAKE(bounds->most.symbol));
}
