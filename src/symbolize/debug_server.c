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
    long received;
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

static int on_progress(debuginfod_client *client, long received, long total)
{
    struct download *const download = library.get_user_data(client);
    const uint64_t now = clock_now_ns();
    /* Until the size is known, the library counts its own rounds in place of bytes. */
    if (total > 0 && received != download->received) {
        download->received = received;
        download->last_change_ns = now;
    }
    if (now - download->last_shown_ns >= PROGRESS_INTERVAL_NS) {
        download->last_shown_ns = now;
        if (total > 0)
            notice_progress("downloading debug information for %s: %.1f of %.1f MB", download->name,
                            (double)received / 1e6, (double)total / 1e6);
        else
            notice_progress("asking debuginfod for %s", download->name);
    }
    download->was_interrupted = is_interrupt_pending();
    download->has_timed_out =
        download->patience_seconds &&
        (now - download->last_change_ns) / NS_PER_SECOND >= download->patience_seconds;
    return download->was_interrupted || download->has_timed_out;
}

static void explain_failure(struct debug_server *server, const struct download *download,
                            int errnum, struct profile *profile)
{
    if (errnum == ENOENT && !download->has_timed_out && !download->was_interrupted)
        return;
    server->has_given_up = download->was_interrupted || download->has_timed_out || errnum == ETIME;
    if (download->was_interrupted)
        profile_warn(profile, "The download of debug information was interrupted.");
    else if (server->has_given_up)
        profile_warn(profile,
                     "debuginfod sent nothing for %ju s and was given up; DEBUGINFOD_TIMEOUT sets "
                     "that limit.",
                     (uintmax_t)download->patience_seconds);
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
    AUTO_CLOSE int fd =
        library.find_debuginfo(server->client, (const unsigned char *)build_id, 0, NULL);
    notice_progress_clear();
    if (fd < 0) {
        explain_failure(server, &download, -fd, profile);
        return false;
    }
    if (image_offer_debug_file(image, fd))
        return true;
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
