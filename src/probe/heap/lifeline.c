#include "probe/heap/lifeline.h"

#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel may read it between any two stores. */
static struct robust_list_head tied = {
    {&tied.list}, sizeof(struct robust_list) + offsetof(struct heap_log, tracer), NULL};

static struct robust_list *link_of(struct heap_log *log)
{
    return (struct robust_list *)log - 1;
}

void lifeline_tie(struct heap_log *log)
{
    syscall(SYS_set_robust_list, &tied, sizeof tied);
    link_of(log)->next = tied.list.next;
    __atomic_store_n(&tied.list.next, link_of(log), __ATOMIC_RELEASE);
    __atomic_store_n(&log->tracer, (uint32_t)gettid(), __ATOMIC_RELEASE);
}

void lifeline_untie(struct heap_log *log)
{
    __atomic_store_n(&log->tracer, 0, __ATOMIC_RELEASE);
    struct robust_list *before = &tied.list;
    while (before->next != link_of(log))
        before = before->next;
    __atomic_store_n(&before->next, link_of(log)->next, __ATOMIC_RELEASE);
}
