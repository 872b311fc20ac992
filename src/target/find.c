#include "target/find.h"

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "target/launch.h"
#include "target/proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <strings.h>
#include <sys/ptrace.h>

enum { MOST_LISTED_MATCHES = 20 };

enum match { MATCH_NONE, MATCH_PART, MATCH_ANY_CASE, MATCH_EXACT };

static enum match match_name(const char *candidate, const char *name)
{
    if (text_equal(candidate, name))
        return MATCH_EXACT;
    if (strcasecmp(candidate, name) == 0)
        return MATCH_ANY_CASE;
    return strcasestr(candidate, name) ? MATCH_PART : MATCH_NONE;
}

/* By the executable's name and the kernel's name for it, which is a script's or a link's own.
 * Arguments never count. */
static enum match match_process(pid_t pid, const char *name)
{
    struct proc_status status;
    if (pid == getpid() || !proc_read_status(pid, &status) || status.is_kernel_thread)
        return MATCH_NONE;
    AUTO_FREE char *path = proc_executable(pid);
    if (!path && errno == ENOENT)
        return MATCH_NONE;
    const enum match by_comm = match_name(status.name, name);
    if (!path)
        return by_comm;
    const enum match by_path = match_name(strchr(name, '/') ? path : text_base_name(path), name);
    return MAX(by_comm, by_path);
}

static struct error *no_match(const char *name)
{
    struct error *const error = error_new("no running process is named '%s'", name);
    error->errnum = ESRCH;
    AUTO_FREE char *program = launch_find_command(name);
    if (program || (access(name, X_OK) == 0))
        return error_remedy(error, "To launch it: sample -- %s", name);
    return error_remedy(error, "Give its process id, or use -wait until it starts.");
}

static struct error *several_matches(const char *name, const struct pid_list *matches)
{
    AUTO_FREE char *list = string_copy("Give the id of one:");
    for (size_t i = 0; i < MIN(matches->count, MOST_LISTED_MATCHES); i++) {
        struct proc_status status = {0};
        proc_read_status(matches->items[i], &status);
        AUTO_FREE char *path = proc_executable(matches->items[i]);
        AUTO_FREE char *shown = text_escaped(path ?: status.name, NULL);
        AUTO_FREE char *before = list;
        list = string_format("%s\n%7d  %s", before, matches->items[i], shown);
    }
    return error_remedy(error_new("%zu processes match '%s'", matches->count, name), "%s%s", list,
                        matches->count > MOST_LISTED_MATCHES ? "\n    ..." : "");
}

struct error *find_process_by_name(const char *name, pid_t *out)
{
    TRY(proc_check_mounted());
    AUTO_FREE struct pid_list all = {0};
    AUTO_FREE struct pid_list matches = {0};
    proc_list_processes(&all);
    enum match best = MATCH_PART;
    vector_for_each (pid, &all) {
        const enum match match = match_process(*pid, name);
        if (match > best)
            matches.count = 0;
        best = MAX(best, match);
        if (match == best)
            vector_push(&matches, *pid);
    }
    if (matches.count != 1)
        return matches.count ? several_matches(name, &matches) : no_match(name);
    return find_process_by_id(matches.items[0], out);
}

static struct error *cannot_attach(const struct proc_status *status, const char *why,
                                   const char *remedy)
{
    struct error *const error =
        error_new("cannot attach to %d (%s): %s", status->pid, status->name, why);
    return remedy ? error_remedy(error, "%s", remedy) : error;
}

static struct error *access_denied(const struct proc_status *status)
{
    const uid_t owner = status->uid != geteuid() ? status->uid : status->effective_uid;
    if (geteuid() == 0)
        return cannot_attach(status, "profkit lacks the capability CAP_SYS_PTRACE",
                             "In a container, add it: --cap-add SYS_PTRACE.");
    if (owner == geteuid())
        return cannot_attach(status, "it has more privileges than you, or made itself undumpable",
                             "Run with sudo.");
    const struct passwd *const user = getpwuid(owner);
    AUTO_FREE char *why = user ? string_format("it belongs to user %s", user->pw_name)
                               : string_format("it belongs to user %u", owner);
    return cannot_attach(status, why, "Run as that user or with sudo.");
}

static bool is_32_bit(pid_t tid)
{
    AUTO_CLOSE int fd = proc_open(tid, "exe", O_RDONLY);
    unsigned char ident[EI_NIDENT];
    return read(fd, ident, sizeof ident) == sizeof ident && ident[EI_CLASS] == ELFCLASS32;
}

static struct error *no_such_process(pid_t id)
{
    if (id > 0 && kill(id, 0) != 0 && errno == EPERM)
        return error_remedy(error_new("cannot attach to %d: it belongs to another user", id),
                            "Run as that user or with sudo.");
    struct error *const error = error_new("there is no process %d", id);
    error->errnum = ESRCH;
    return error_remedy(error, "It may have ended; 'ps -e' lists those that run.");
}

struct error *find_process_by_id(pid_t id, pid_t *out)
{
    TRY(proc_check_mounted());
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return no_such_process(id);
    if (status.pid == getpid())
        return cannot_attach(&status, "that is profkit itself", NULL);
    if (status.is_kernel_thread)
        return cannot_attach(&status, "it is a kernel thread", "dcpid profiles the kernel.");
    const pid_t live = proc_live_thread(status.pid);
    if (!live)
        return cannot_attach(&status, "it has exited, and is a zombie until its parent waits",
                             NULL);
    AUTO_CLOSE int maps = proc_open(live, "maps", O_RDONLY);
    if (maps < 0)
        return errno == EACCES || errno == EPERM ? access_denied(&status) : no_such_process(id);
    if (is_32_bit(live))
        return cannot_attach(&status, "it is a 32-bit program",
                             "profkit profiles " ARCH_NAME_IN_TEXT " code.");
    *out = status.pid;
    return NULL;
}

bool ptrace_is_filtered(void)
{
    /* No process has the id 0, so only a filter gives another answer. */
    return ptrace(PTRACE_SEIZE, 0, 0, 0) != 0 && errno != ESRCH;
}

int ptrace_refusal(pid_t pid)
{
    struct proc_status status;
    const pid_t live = proc_live_thread(pid);
    if (!proc_read_status(live, &status))
        return ESRCH;
    if (ptrace_is_filtered() || status.tracer)
        return EPERM;
    /* The kernel makes the same checks for this file as for attaching. */
    AUTO_CLOSE int memory = proc_open(live, "mem", O_RDONLY);
    return memory < 0 ? errno : 0;
}

struct error *ptrace_refusal_cause(pid_t pid, int errnum)
{
    struct proc_status status = {0};
    struct proc_status tracer = {0};
    proc_read_status(proc_live_thread(pid), &status);
    if (ptrace_is_filtered())
        return error_remedy(error_new("a seccomp filter denies ptrace"),
                            "In a container, add --cap-add SYS_PTRACE or allow ptrace.");
    if (status.tracer && proc_read_status(status.tracer, &tracer))
        return error_remedy(error_new("it is already traced by %d (%s)", tracer.pid, tracer.name),
                            "Detach that debugger or tracer first.");
    const long scope = proc_setting(YAMA_SCOPE_PATH, 0);
    if (scope == 1)
        return error_remedy(error_new("Yama (ptrace_scope 1) lets you trace only what you launch"),
                            "Launch it under profkit, use sudo, or run: "
                            "sudo sysctl kernel.yama.ptrace_scope=0");
    if (scope == 2)
        return error_remedy(error_new("Yama (ptrace_scope 2) keeps ptrace for root"),
                            "Use sudo, or run: sudo sysctl kernel.yama.ptrace_scope=0");
    if (scope > 2)
        return error_remedy(error_new("Yama (ptrace_scope 3) has turned ptrace off"),
                            "Lower kernel.yama.ptrace_scope in /etc/sysctl.d and reboot.");
    return error_remedy(error_errno(errnum, "ptrace fails"),
                        "A security module, such as SELinux or AppArmor, may forbid it.");
}

struct error *explain_ptrace_refusal(pid_t pid, int errnum)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return no_such_process(pid);
    TRY(find_process_by_id(pid, &(pid_t){0}));
    return error_wrap(ptrace_refusal_cause(pid, errnum), "cannot attach to %d (%s)", status.pid,
                      status.name);
}
