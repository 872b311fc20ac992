/* The parsers of proc.h. */
#include "base/clock.h"
#include "base/text.h"
#include "target/proc.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

enum { KIBIBYTE = 1024 };

static uint64_t take_number(char **at, int base)
{
    return strtoull(*at, at, base);
}

static bool take_character(char **at, char expected)
{
    if (**at != expected)
        return false;
    (*at)++;
    return true;
}

/* The kernel writes a newline and a backslash in a name as \n and \\. */
static void parse_name(const char *value, char name[THREAD_NAME_SIZE])
{
    size_t length = 0;
    for (; *value && *value != '\n' && length + 1 < THREAD_NAME_SIZE; value++) {
        const bool is_escape = value[0] == '\\' && (value[1] == 'n' || value[1] == '\\');
        value += is_escape;
        name[length++] = (char)(is_escape && *value == 'n' ? '\n' : *value);
    }
    name[length] = '\0';
}

static pid_t last_id_of_line(char *value)
{
    uint64_t id = 0;
    for (const char *before = NULL; value != before && *value != '\n';) {
        before = value;
        const uint64_t next = take_number(&value, 10);
        id = value == before ? id : next;
    }
    return (pid_t)id;
}

static void parse_status_line(const char *line, char *value, struct proc_status *out)
{
    if (text_starts_with(line, "Name:"))
        parse_name(value, out->name);
    else if (text_starts_with(line, "State:"))
        out->state = *value;
    else if (text_starts_with(line, "Tgid:"))
        out->pid = out->inner_pid = (pid_t)take_number(&value, 10);
    else if (text_starts_with(line, "PPid:"))
        out->parent = (pid_t)take_number(&value, 10);
    else if (text_starts_with(line, "TracerPid:"))
        out->tracer = (pid_t)take_number(&value, 10);
    else if (text_starts_with(line, "NStgid:"))
        out->inner_pid = last_id_of_line(value);
    else if (text_starts_with(line, "NSpid:"))
        out->inner_tid = last_id_of_line(value);
    else if (text_starts_with(line, "Kthread:"))
        out->is_kernel_thread = take_number(&value, 10);
    else if (text_starts_with(line, "Seccomp:"))
        out->has_seccomp = take_number(&value, 10);
    else if (text_starts_with(line, "voluntary_ctxt_switches:"))
        out->sleeps = take_number(&value, 10);
    else if (text_starts_with(line, "nonvoluntary_ctxt_switches:"))
        out->preemptions = take_number(&value, 10);
    else if (text_starts_with(line, "SigPnd:") || text_starts_with(line, "ShdPnd:"))
        out->pending |= take_number(&value, 16);
    else if (text_starts_with(line, "SigBlk:"))
        out->blocked = take_number(&value, 16);
    else if (text_starts_with(line, "SigIgn:"))
        out->ignored = take_number(&value, 16);
    else if (text_starts_with(line, "SigCgt:"))
        out->caught = take_number(&value, 16);
    else if (text_starts_with(line, "VmRSS:"))
        out->resident = take_number(&value, 10) * KIBIBYTE;
    else if (text_starts_with(line, "RssAnon:"))
        out->anonymous_resident = take_number(&value, 10) * KIBIBYTE;
    else if (text_starts_with(line, "VmHWM:"))
        out->peak_resident = take_number(&value, 10) * KIBIBYTE;
    else if (text_starts_with(line, "RssShmem:"))
        out->shared_resident = take_number(&value, 10) * KIBIBYTE;
    else if (text_starts_with(line, "Uid:")) {
        out->uid = (uid_t)take_number(&value, 10);
        out->effective_uid = (uid_t)take_number(&value, 10);
    } else if (text_starts_with(line, "Gid:")) {
        take_number(&value, 10);
        out->effective_gid = (gid_t)take_number(&value, 10);
    }
}

bool proc_parse_status(const char *text, struct proc_status *out)
{
    *out = (struct proc_status){0};
    for (const char *line = text; *line;) {
        const char *const end = strchrnul(line, '\n');
        char *const tab = memchr(line, '\t', (size_t)(end - line));
        if (tab)
            parse_status_line(line, tab + 1, out);
        line = end + (*end != '\0');
    }
    return out->pid > 0 && out->state;
}

bool proc_strip_deleted(char *path)
{
    if (!text_ends_with(path, DELETED_SUFFIX))
        return false;
    path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    return true;
}

static void unescape_newlines(char *path)
{
    char *to = path;
    for (const char *from = path; *from;) {
        const bool is_newline = *from == '\\' && text_starts_with(from, "\\012");
        *to++ = (char)(is_newline ? '\n' : *from);
        from += is_newline ? strlen("\\012") : 1;
    }
    *to = '\0';
}

static bool parse_mapping(char *at, struct proc_mapping *out)
{
    *out = (struct proc_mapping){.start = take_number(&at, 16)};
    if (!take_character(&at, '-'))
        return false;
    out->end = take_number(&at, 16);
    if (!take_character(&at, ' ') || strnlen(at, 4) < 4)
        return false;
    out->is_readable = *at++ == 'r';
    out->is_writable = *at++ == 'w';
    out->is_executable = *at++ == 'x';
    out->is_shared = *at++ == 's';
    out->file_offset = take_number(&at, 16);
    const unsigned major = (unsigned)take_number(&at, 16);
    if (!take_character(&at, ':'))
        return false;
    out->device = makedev(major, (unsigned)take_number(&at, 16));
    out->inode = take_number(&at, 10);
    at += strspn(at, " ");
    out->is_deleted = proc_strip_deleted(at);
    unescape_newlines(at);
    out->path = at;
    return out->start < out->end;
}

bool proc_next_mapping(char **text, struct proc_mapping *out)
{
    while (**text) {
        char *const line = *text;
        char *const end = strchrnul(line, '\n');
        *text = end + (*end != '\0');
        *end = '\0';
        if (parse_mapping(line, out))
            return true;
    }
    return false;
}

bool proc_parse_syscall(const char *text, struct proc_syscall *out)
{
    char *at = NULL;
    *out = (struct proc_syscall){.number = strtoll(text, &at, 10)};
    if (at == text)
        return false;
    for (size_t i = 0; out->number >= 0 && i < SYSCALL_ARGUMENT_COUNT; i++)
        out->arguments[i] = take_number(&at, 16);
    out->sp = take_number(&at, 16);
    out->pc = take_number(&at, 16);
    return *at == '\n';
}

bool proc_parse_schedule(const char *text, struct proc_schedule *out)
{
    char *at = (char *)text;
    out->running_ns = take_number(&at, 10);
    out->waiting_ns = take_number(&at, 10);
    out->runs = take_number(&at, 10);
    return *at == '\n' && out->runs > 0;
}

uint64_t proc_stat_step_ns(void)
{
    return NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool proc_parse_stat(const char *text, struct proc_stat *out)
{
    /* As proc(5) numbers the fields. */
    enum {
        FIRST_NUMBER = 4,
        FLAGS = 9,
        USER = 14,
        SYSTEM,
        REAPED_USER,
        REAPED_SYSTEM,
        PRIORITY,
        STARTED = 22,
        CODE_START = 26,
        STACK_START = 28,
        CPU = 39,
        EXIT_STATUS = 52
    };
    enum { PF_EXITING = 4, PF_SIGNALED = 0x400 };
    /* The second field is the name, which may hold anything. */
    char *at = strrchr(text, ')');
    if (!at || at[1] != ' ' || !at[2])
        return false;
    const char *const name_end = at;
    const char state = at[2];
    at += 3;
    uint64_t fields[EXIT_STATUS + 1] = {0};
    size_t field = FIRST_NUMBER;
    while (field <= EXIT_STATUS && take_character(&at, ' '))
        fields[field++] = take_number(&at, 10);
    if (field <= STARTED)
        return false;
    const uint64_t step_ns = proc_stat_step_ns();
    *out =
        (struct proc_stat){state,
                           (fields[USER] + fields[SYSTEM]) * step_ns,
                           (fields[REAPED_USER] + fields[REAPED_SYSTEM]) * step_ns,
                           field > CPU ? (int)(fields[CPU] & INT32_MAX) : -1,
                           fields[STARTED] * step_ns,
                           (int)(int64_t)fields[PRIORITY],
                           fields[STACK_START] ? fields[STACK_START] ^ fields[CODE_START] << 16 : 0,
                           (int)(fields[EXIT_STATUS] & UINT16_MAX)};
    out->is_exiting = fields[FLAGS] & PF_EXITING;
    out->is_killed = fields[FLAGS] & PF_SIGNALED;
    const char *const name = strchrnul(text, '(');
    if (name < name_end)
        memcpy(out->name, name + 1, MIN((size_t)(name_end - name - 1), sizeof out->name - 1));
    return true;
}

uint64_t proc_parse_switch_time(const char *text)
{
    /* The name on the first line is too short to forge this one. */
    const char *const line = strstr(text, "-\nse.exec_start  ");
    char *at = line ? strchr(line, ':') : NULL;
    if (!at)
        return 0;
    at++;
    const uint64_t ms = take_number(&at, 10);
    return take_character(&at, '.') ? ms * NS_PER_MS + take_number(&at, 10) : 0;
}
