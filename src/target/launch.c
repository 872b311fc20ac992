#include "target/launch.h"

#include "base/file.h"
#include "base/notice.h"
#include "target/proc.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const unsigned long QUERY_PERSONALITY = 0xffffffff;

/* 0 if `path` can be executed, else the errno that exec would give. */
static int execution_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static char *search(const char *name, int *obstacle)
{
    if (strchr(name, '/')) {
        *obstacle = execution_obstacle(name);
        return *obstacle ? NULL : string_copy(name);
    }
    *obstacle = ENOENT;
    AUTO_FREE char *directories = string_copy(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
    for (char *rest = directories; rest;) {
        const char *const directory = strsep(&rest, ":");
        AUTO_FREE char *path = string_format("%s/%s", *directory ? directory : ".", name);
        const int found = execution_obstacle(path);
        if (!found)
            return TAKE(path);
        if (found == EACCES && access(path, F_OK) == 0)
            *obstacle = EACCES;
    }
    return NULL;
}

char *launch_find_command(const char *name)
{
    int obstacle = 0;
    return search(name, &obstacle);
}

static struct error *cannot_run(const char *name, int errnum)
{
    struct error *const error = error_errno(errnum, "cannot run %s", name);
    error->kind = errnum == ENOENT || errnum == ENOTDIR ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE;
    if (errnum == ENOENT && execution_obstacle(name) == 0)
        return error_remedy(error, "The file exists, so install the interpreter that it names.");
    if (error->kind == ERROR_NOT_FOUND)
        return error_remedy(error, "The command was not found: check its name, or give its path.");
    return error_remedy(error, "Name a program that you may execute (chmod +x).");
}

static struct error *resolve_command(const char *name, char **path)
{
    int obstacle = 0;
    if ((*path = search(name, &obstacle)))
        return NULL;
    if (obstacle != ENOENT || strchr(name, '/'))
        return cannot_run(name, obstacle);
    AUTO_FREE char *here = string_format("./%s", name);
    if (execution_obstacle(here) != 0)
        return cannot_run(name, execution_obstacle(here) == EACCES ? EACCES : ENOENT);
    notice("%s is not on the PATH; running %s", name, here);
    *path = TAKE(here);
    return NULL;
}

static _Noreturn void run_child(const struct launch_options *options, const char *path, int gate)
{
    char go = 0;
    if (read(gate, &go, 1) != 1)
        _exit(ERROR_FAILURE);
    for (char *const *setting = options->environment; setting && *setting; setting++)
        putenv(*setting);
    signals_restore();
    execvp(path, options->argv); /* the path has a slash; this adds the fallback to sh */
    const int errnum = errno;
    send(gate, &errnum, sizeof errnum, MSG_NOSIGNAL);
    _exit(errnum == ENOENT ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE);
}

/* Returns the personality to go back to, or -1. */
static int fix_addresses(void)
{
    const int before = personality(QUERY_PERSONALITY);
    if (before >= 0 && personality((unsigned long)before | ADDR_NO_RANDOMIZE) >= 0)
        return before;
    notice("address randomisation cannot be turned off here (%s), so addresses differ between runs",
           strerror(errno));
    return -1;
}

struct error *launch_prepare(const struct launch_options *options, struct launch *out)
{
    *out = (struct launch){.gate = -1};
    TRY(proc_check_mounted());
    TRY(resolve_command(options->argv[0], &out->path));
    signals_hold();
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return error_errno(errno, "cannot start %s", out->path);
    const int own_personality = options->fixed_addresses ? fix_addresses() : -1;
    const pid_t pid = fork();
    const int errnum = errno;
    if (pid == 0) {
        close(gate[0]);
        run_child(options, out->path, gate[1]);
    }
    if (own_personality >= 0)
        personality((unsigned long)own_personality);
    close(gate[1]);
    if (pid < 0) {
        close(gate[0]);
        return error_errno(errnum, "cannot start %s", out->path);
    }
    out->pid = pid;
    out->gate = gate[0];
    out->witness = group_witness_start();
    return NULL;
}

void launch_release(struct launch *launch)
{
    send(launch->gate, "", 1, MSG_NOSIGNAL);
    launch->is_released = true;
}

struct error *launch_confirm(struct launch *launch)
{
    int errnum = 0;
    const bool failed = recv(launch->gate, &errnum, sizeof errnum, MSG_WAITALL) == sizeof errnum;
    file_close(&launch->gate);
    return failed ? cannot_run(launch->path, errnum) : NULL;
}

void launch_record_end(struct launch *launch, int wait_status)
{
    launch->has_ended = true;
    launch->wait_status = wait_status;
    launch->exit_status =
        WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

bool launch_is_over(const struct launch *launch)
{
    /* A ptrace stop is also reported here, and is left for its tracer. */
    siginfo_t info = {0};
    return launch->has_ended ||
           waitid(P_PID, (id_t)launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           (info.si_pid && info.si_code != CLD_TRAPPED);
}

bool launch_poll(struct launch *launch)
{
    if (!launch_is_over(launch))
        return false;
    int status = 0;
    if (!launch->has_ended && waitpid(launch->pid, &status, 0) > 0)
        launch_record_end(launch, status);
    return launch->has_ended = true;
}

/* A second signal makes many programs skip their clean-up. */
void launch_forward_signals(struct launch *launch)
{
    for (struct sent_signal signal; (signal = signals_next_ending()).number;) {
        const bool has_had_it =
            group_witness_saw(&launch->witness, signal) && getpgid(launch->pid) == getpgrp();
        /* A sender may have signalled both profkit and its group. */
        signals_poll();
        signals_dismiss(signal.number);
        if (!has_had_it)
            kill(launch->pid, signal.number);
    }
}

int launch_wait(struct launch *launch)
{
    for (signals_poll(); !launch_poll(launch); signals_poll()) {
        if (signals_next_ending().number)
            launch_forward_signals(launch);
        else
            poll(&(struct pollfd){.fd = signals_hold(), .events = POLLIN}, 1, -1);
    }
    return launch->exit_status;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid > 0 && !launch->is_released && !launch->has_ended) {
        kill(launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
    }
    if (launch->pid > 0)
        file_close(&launch->gate);
    group_witness_end(&launch->witness);
    free(launch->path);
    *launch = (struct launch){.gate = -1};
}
