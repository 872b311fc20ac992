#include "collect/sample/identities.h"

struct identity identities_of(struct identities *identities, const struct thread *thread)
{
    const size_t place = identities_place(identities, thread);
    const struct identity own = {thread->process->pid, thread->tid};
    if (!identities->is_repeated)
        return own;
    vector_resize(&identities->known, MAX(identities->known.count, place + 1));
    if (!identities->known.items[place].tid)
        identities->known.items[place] = own;
    return identities->known.items[place];
}
