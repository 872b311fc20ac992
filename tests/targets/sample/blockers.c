/* Usage: blockers KIND SECONDS
 * Something is waited for during SECONDS, in the way that KIND names. The waiter is a thread called
 * "waiter" or the main one, and whoever is in its way does that in `in_the_way`. */
#include "timing.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct {
    long count;
    pthread_mutex_t locks[4];
} shards;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static sem_t permits;
static pthread_barrier_t ready;
static double seconds;

KEEP static void in_the_way(void)
{
    spin_for(seconds);
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_setname_np(thread, name);
    return thread;
}

KEEP static void *take(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

KEEP static void *take_in_time(void *mutex)
{
    pthread_mutex_timedlock(mutex, &(struct timespec){time(NULL) + 100, 0});
    pthread_mutex_unlock(mutex);
    return NULL;
}

static void hold_against(pthread_mutex_t *mutex, void *(*waiter)(void *))
{
    pthread_mutex_lock(mutex);
    const pthread_t thread = start("waiter", waiter, mutex);
    in_the_way();
    pthread_mutex_unlock(mutex);
    pthread_join(thread, NULL);
}

static pthread_mutex_t *with_attribute(pthread_mutex_t *mutex,
                                       int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

KEEP static void *take_both(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&ready);
    take(first == &outer ? &inner : &outer);
    pthread_mutex_unlock(first);
    return NULL;
}

static void chain(void)
{
    pthread_mutex_lock(&inner);
    start("middle", take_both, &outer);
    pthread_barrier_wait(&ready);
    const pthread_t waiter = start("waiter", take, &outer);
    in_the_way();
    pthread_mutex_unlock(&inner);
    pthread_join(waiter, NULL);
}

static void deadlock(void)
{
    start("left", take_both, &outer);
    start("right", take_both, &inner);
    usleep(20000);
    start("bystander", take, &outer);
    usleep((useconds_t)(seconds * 1e6));
}

static void *release_later(void *lock)
{
    usleep((useconds_t)(seconds * 1e6));
    pthread_mutex_unlock(lock);
    return NULL;
}

/* The mutex is a signal: its owner waits for it, and another thread unlocks it. */
static void hand_off(void)
{
    pthread_mutex_lock(&outer);
    start("releaser", release_later, &outer);
    take(&outer);
    usleep(200000);
}

static pthread_mutex_t buckets[1500];

static void *visit_buckets(void *first)
{
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++) {
        pthread_mutex_lock(&buckets[i]);
        usleep(1000);
        pthread_mutex_unlock(&buckets[i]);
        pthread_barrier_wait(&ready);
    }
    return take_both(first);
}

static void deadlock_after_many_locks(void)
{
    start("left", visit_buckets, &outer);
    start("right", visit_buckets, &inner);
    while (pthread_mutex_trylock(&outer) == 0) {
        pthread_mutex_unlock(&outer);
        usleep(100000);
    }
    usleep((useconds_t)(seconds * 1e6));
}

KEEP static void *use_index(void *writes)
{
    (writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock);
    pthread_rwlock_unlock(&index_lock);
    return NULL;
}

static void hold_index(int is_written, int waiter_writes)
{
    (is_written ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock);
    const pthread_t waiter = start("waiter", use_index, waiter_writes ? &index_lock : NULL);
    in_the_way();
    pthread_rwlock_unlock(&index_lock);
    pthread_join(waiter, NULL);
}

KEEP static void *await_permit(void *unused)
{
    sem_wait(&permits);
    return unused;
}

KEEP static void *await_work(void *unused)
{
    pthread_mutex_lock(&outer);
    pthread_cond_wait(&has_work, &outer);
    return unused;
}

static void *compute(void *unused)
{
    in_the_way();
    return unused;
}

/* The child is in the way, once `prepare` has run. The parent goes on after that. */
static void fork_blocker(void (*prepare)(void))
{
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    if (fork() == 0) {
        prepare();
        close(ends[1]);
        in_the_way();
        _exit(7);
    }
    close(ends[1]);
    (void)!read(ends[0], ends, 1);
}

static void nothing(void)
{
}

static void lock_whole_file(void)
{
    flock(open("locked", O_RDWR | O_CREAT, 0600), LOCK_EX);
}

static void lock_bytes(off_t start)
{
    fcntl(open("locked", O_RDWR | O_CREAT, 0600), F_SETLKW,
          &(struct flock){.l_type = F_WRLCK, .l_start = start, .l_len = 10});
}

static void lock_first_bytes(void)
{
    lock_bytes(0);
}

static pthread_mutex_t *shared;

static void lock_shared(void)
{
    pthread_mutex_lock(shared);
}

static void record_lock(void)
{
    if (fork() == 0) { /* it holds other bytes, and is in nobody's way */
        lock_bytes(100);
        usleep((useconds_t)(seconds * 1e6));
        _exit(0);
    }
    fork_blocker(lock_first_bytes);
    lock_first_bytes();
}

static void shared_robust_mutex(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(shared, &attributes);
    fork_blocker(lock_shared);
    take(shared);
}

static union {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in internet;
} address;
static socklen_t address_size;

static void connect_back(void)
{
    if (connect(socket(address.any.sa_family, SOCK_STREAM, 0), &address.any, address_size) != 0)
        exit(1);
}

static void read_socket(int is_local)
{
    if (is_local)
        address.local = (struct sockaddr_un){AF_UNIX, "door.sock"};
    else
        address.internet = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    address_size = is_local ? sizeof address.local : sizeof address.internet;
    const int listener = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (bind(listener, &address.any, address_size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, &address.any, &address_size) != 0)
        exit(1);
    printf("port %d\n", is_local ? 0 : ntohs(address.internet.sin_port));
    fflush(stdout);
    fork_blocker(connect_back);
    recv(accept(listener, NULL, NULL), &(char){0}, 1, 0);
}

static void open_fifo(void)
{
    open("fifo", O_RDWR);
}

static void name_late(void)
{
    const pthread_t thread = start("unnamed", await_permit, NULL);
    usleep(10000);
    pthread_setname_np(thread, "waiter");
    in_the_way();
}

static int run_in_memory(const char *kind)
{
    if (strcmp(kind, "field") == 0)
        hold_against(&shards.locks[2], take);
    else if (strcmp(kind, "heap") == 0)
        hold_against(calloc(1, sizeof outer), take);
    else if (strcmp(kind, "timed") == 0)
        hold_against(&outer, take_in_time);
    else if (strcmp(kind, "priority") == 0)
        hold_against(with_attribute(&outer, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT),
                     take);
    else if (strcmp(kind, "chain") == 0)
        chain();
    else if (strcmp(kind, "deadlock") == 0)
        deadlock();
    else if (strcmp(kind, "late-deadlock") == 0)
        deadlock_after_many_locks();
    else if (strcmp(kind, "hand-off") == 0)
        hand_off();
    else if (strstr(kind, "-behind-"))
        hold_index(strstr(kind, "-writer") != NULL, kind[0] == 'w');
    else if (strcmp(kind, "join") == 0)
        pthread_join(start("joined", compute, NULL), NULL);
    else if (strcmp(kind, "semaphore") == 0)
        compute((void *)start("waiter", await_permit, NULL));
    else if (strcmp(kind, "late-name") == 0)
        name_late();
    else if (strcmp(kind, "condition") == 0)
        compute((void *)start("waiter", await_work, NULL));
    else
        return 2;
    return 0;
}

int main(int argc, char **argv)
{
    const char *const kind = argc == 3 ? argv[1] : "";
    seconds = argument(argc, argv, 2, 0);
    pthread_barrier_init(&ready, NULL, 2);
    sem_init(&permits, 0, 0);
    if (strcmp(kind, "child") == 0) {
        fork_blocker(nothing);
    } else if (strcmp(kind, "flock") == 0) {
        fork_blocker(lock_whole_file);
        lock_whole_file();
    } else if (strcmp(kind, "record-lock") == 0) {
        record_lock();
    } else if (strcmp(kind, "shared") == 0) {
        shared_robust_mutex();
    } else if (strcmp(kind, "unix") == 0 || strcmp(kind, "tcp") == 0) {
        read_socket(kind[0] == 'u');
    } else if (strcmp(kind, "fifo") == 0) {
        mkfifo("fifo", 0600);
        fork_blocker(open_fifo);
        (void)!read(open("fifo", O_RDONLY), &(char){0}, 1);
    } else {
        return run_in_memory(kind);
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
