#include "target/ptrace/sequence.h"

#include "target/memory.h"

#include <linux/rseq.h>
#include <sys/ptrace.h>

/* Older and smaller C libraries have neither the request nor its answer. */
enum { GET_RSEQ_CONFIGURATION = 0x420f };
struct rseq_configuration {
    uint64_t area;
    uint32_t size, signature, flags, padding;
};

void sequence_abort(pid_t tid, struct saved_registers *registers)
{
    struct rseq_configuration configuration = {0};
    uint64_t current = 0;
    struct rseq_cs sequence;
    if (ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tid, sizeof configuration,
               &configuration) > 0 &&
        target_read(tid, configuration.area + offsetof(struct rseq, rseq_cs), &current,
                    sizeof current) == sizeof current &&
        target_read(tid, current, &sequence, sizeof sequence) == sizeof sequence &&
        stopped_pc(registers) - sequence.start_ip < sequence.post_commit_offset)
        thread_set_pc(registers, sequence.abort_ip);
}
