#include "symbolize/debug_server.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/number.h"
#include "image/debug_file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

/* The library's own default is a minute and a half, for each file. */
enum { DEFAULT_PATIENCE_SECONDS = 10 };
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

static struct {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    __typeof__(debuginfod_get_user_data) *get_user_data;
} library;

struct download {
    const char *name;
    uint64_t patience_seconds; /* without a byte; 0 is for ever */
    uint64_t last_change_ns, last_shown_ns;
    long received, rounds;
    bool has_timed_out, was_interrupted;
};

bool debug_server_is_configured(void)
{
    const char *const urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " \t\n")];
}

static bool load_library(void)
{
    void *const handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
#define LOAD(name) (library.name = dlsym(handle, "debuginfod_" #name))
    return handle && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) && LOAD(set_progressfn) &&
           LOAD(set_user_data) && LOAD(get_user_data);
#undef LOAD
}

/* The tools keep these signals blocked, and read them in their own loops. */
static bool is_interrupt_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/* Until a reply begins, the library reports its own rounds in place of bytes: from 1, for each
 * attempt. A total does not tell the two apart, since a reply need not state its length. */
static bool is_byte_count(struct download *download, long count, long total)
{
    const bool is_round = total <= 0 && (count == 1 || count == download->rounds + 1);
    download->rounds = is_round ? count : 0;
    return !is_round;
}

static int on_progress(debuginfod_client *client, long received, long total)
{
    struct download *const download = library.get_user_data(client);
    const uint64_t now = clock_now_ns();
    if (is_byte_count(download, received, total) && received != download->received) {
        download->received = received;
        download->last_change_ns = now;
    }
    if (now - download->last_shown_ns >= PROGRESS_INTERVAL_NS) {
        download->last_shown_ns = now;
        if (total > 0)
            notice_progress("downloading debug information for %s: %.1f of %.1f MB", download->name,
                            (double)received / 1e6, (double)total / 1e6);
        else if (download->received)
            notice_progress("downloading debug information for %s: %.1f MB", download->name,
                            (double)download->received / 1e6);
        else
            notice_progress("asking debuginfod for %s", download->name);
    }
    download->was_interrupted = is_interrupt_pending();
    download->has_timed_out =
        download->patience_seconds &&
        (now - download->last_change_ns) / NS_PER_SECOND >= download->patience_seconds;
    return download->was_interrupted || download->has_timed_out;
}

/* Where the library keeps its downloads, by the rules in its manual. */
static char *cache_directory(void)
{
    const char *const chosen = getenv("DEBUGINFOD_CACHE_PATH");
    const char *const caches = getenv("XDG_CACHE_HOME");
    const char *const home = getenv("HOME") ?: "/";
    if (chosen && *chosen)
        return string_copy(chosen);
    AUTO_FREE char *old = string_format("%s/.debuginfod_client_cache", home);
    if (access(old, F_OK) == 0)
        return TAKE(old);
    return caches && *caches ? string_format("%s/debuginfod_client", caches)
                             : string_format("%s/.cache/debuginfod_client", home);
}

/* The library notes even a download that was cut short as "not found", with an empty file, and gdb
 * and later runs would believe that. */
static void forget_miss(const char *build_id)
{
    AUTO_FREE char *cache = cache_directory();
    AUTO_FREE char *path = string_format("%s/%s/debuginfo", cache, build_id);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        unlink(path);
}

static bool is_true_miss(const struct download *download, int errnum)
{
    return errnum == ENOENT && !download->has_timed_out && !download->was_interrupted &&
           !download->received;
}

static void explain_failure(struct debug_server *server, const struct download *download,
                            int errnum, struct profile *profile)
{
    server->has_given_up = download->was_interrupted || download->has_timed_out || errnum == ETIME;
    if (download->was_interrupted)
        profile_warn(profile, "The download of debug information was interrupted.");
    else if (errnum == ETIME && download->received && !download->has_timed_out)
        profile_warn(profile, "debuginfod was too slow and was given up; DEBUGINFOD_TIMEOUT and "
                              "DEBUGINFOD_MAXTIME set the limits.");
    else if (server->has_given_up)
        profile_warn(profile,
                     "debuginfod sent nothing for %ju s and was given up; DEBUGINFOD_TIMEOUT sets "
                     "that limit.",
                     (uintmax_t)download->patience_seconds);
    else if (download->received)
        profile_warn(profile, "The download of debug information for %s broke off.",
                     download->name);
    else
        profile_warn(profile, "debuginfod failed: %s. Check DEBUGINFOD_URLS.", strerror(errnum));
}

static bool fetch(struct debug_server *server, struct image *image, const char *build_id,
                  struct profile *profile)
{
    struct download download = {image_info(image)->name, .last_change_ns = clock_now_ns()};
    if (!number_parse(getenv("DEBUGINFOD_TIMEOUT") ?: "", &download.patience_seconds))
        download.patience_seconds = DEFAULT_PATIENCE_SECONDS;
    library.set_user_data(server->client, &download);
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd =
        library.find_debuginfo(server->client, (const unsigned char *)build_id, 0, &path);
    notice_progress_clear();
    if (fd < 0 && is_true_miss(&download, -fd))
        return false;
    if (fd < 0) {
        forget_miss(build_id);
        explain_failure(server, &download, -fd, profile);
        return false;
    }
    if (image_offer_debug_file(image, fd))
        return true;
    /* A reply without a length that broke off looks whole, and would stay in the cache. */
    if (download.received && path)
        unlink(path);
    profile_warn(profile, "What debuginfod sent for %s is not its debug file.", download.name);
    return false;
}

static bool connect_client(struct debug_server *server, struct profile *profile)
{
    if (!server->client && load_library() && (server->client = library.begin()))
        library.set_progressfn(server->client, on_progress);
    if (!server->client) {
        server->has_given_up = true;
        profile_warn(profile, "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded: "
                              "install libdebuginfod1.");
    }
    return server->client;
}

void debug_server_complete(struct debug_server *server, struct image *image,
                           struct profile *profile)
{
    if (!debug_server_is_configured())
        return;
    const char *build_id;
    while (!server->has_given_up && (build_id = image_wanted_debug_file(image)))
        if (!connect_client(server, profile) || !fetch(server, image, build_id, profile))
            return;
}

void debug_server_deinit(struct debug_server *server)
{
    if (server->client)
        library.end(server->client);
    *server = (struct debug_server){0};
}
