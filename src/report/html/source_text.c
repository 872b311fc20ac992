/* The page may go to anyone, so only the lines near those that the profile counts are kept. */
#include "base/text.h"
#include "report/html/page.h"

enum {
    CONTEXT_LINES = 6,
    LONGEST_LINE = 240,
    MOST_SOURCE_BYTES = 8 << 20, /* in one page */
};

static size_t write_line(struct json *json, uint32_t number, const char *text, size_t length)
{
    enum { TAB_STOP = 8 };
    char shown[LONGEST_LINE + TAB_STOP + sizeof "..."];
    size_t used = 0, at = 0;
    length -= length && text[length - 1] == '\r';
    for (; at < length && used < LONGEST_LINE; at++) {
        do
            shown[used++] = (char)(text[at] == '\t' ? ' ' : text[at]);
        while (text[at] == '\t' && used % TAB_STOP);
    }
    snprintf(shown + used, sizeof shown - used, "%s", at < length ? "..." : "");
    char key[16];
    snprintf(key, sizeof key, "%u", number);
    json_text(json, key, shown);
    return used + strlen(key);
}

/* `sites` are this file's, by line. Returns the bytes written. */
static size_t write_excerpts(struct json *json, const char *text, const struct html_site *sites,
                             size_t count)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    size_t written = 0, next = 0;
    json_open(json, "lines", '{');
    for (uint32_t number = 1; *text; number++) {
        while (next < count &&
               (!sites[next].line || (uint64_t)sites[next].line + CONTEXT_LINES < number))
            next++;
        if (next == count)
            break;
        const size_t length = strcspn(text, "\n");
        if (number + CONTEXT_LINES >= sites[next].line)
            written += write_line(json, number, text, length);
        text += length + (text[length] != '\0');
    }
    json_close(json, '}');
    return written;
}

static int compare_sites(const void *left, const void *right)
{
    const struct html_site *const a = left, *const b = right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

void html_write_files(struct json *json, const struct profile *profile,
                      const struct html_frames *frames, const struct source_access *access)
{
    const size_t count = frames->sites.count;
    AUTO_FREE struct html_site *sites = memory_copy(frames->sites.items, count * sizeof *sites);
    qsort(sites, count, sizeof *sites, compare_sites);
    json_open(json, "files", '[');
    for (size_t id = 0, first = 0, written = 0; id < frames->files.count; id++) {
        const struct html_file *const file = &frames->files.items[id];
        size_t end = first;
        while (end < count && sites[end].file == id)
            end++;
        json_open(json, NULL, '{');
        json_text(json, "path", file->path);
        const struct html_source source = {file, &frames->names, sites + first, end - first};
        bool is_newer = false;
        AUTO_FREE char *text = NULL;
        if (access->is_allowed && written < MOST_SOURCE_BYTES)
            text = file->is_script ? html_read_script(&source, profile, access, &is_newer)
                                   : html_read_source(&source, &is_newer);
        if (text) {
            json_boolean(json, "isNewer", is_newer);
            written += write_excerpts(json, text, sites + first, end - first);
        }
        json_close(json, '}');
        first = end;
    }
    json_close(json, ']');
}
