/* A copy of one piece of the code cache: a compiled method, the interpreter, or some stubs. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "runtimes/hotspot/frames.h"
#include "runtimes/hotspot/vm.h"

enum jvm_blob_kind {
    BLOB_METHOD,
    BLOB_NATIVE_METHOD, /* the wrapper of one */
    BLOB_INTERPRETER,
    BLOB_DISPATCH,  /* stubs that find a virtual or interface method, and have no frame */
    BLOB_ROUTINES,  /* intrinsics, and the stub through which Java is called */
    BLOB_UPCALL,    /* from native code, through java.lang.foreign */
    BLOB_TRAP,      /* leaves compiled code for the interpreter */
    BLOB_DEOPT,     /* does so for a frame that is returned to */
    BLOB_SAFEPOINT, /* is entered from a signal handler, not by a call */
    BLOB_OTHER,
};

/* Enough to tell that a blob is still the same one. */
struct jvm_blob_identity {
    uint64_t name, method;
    uint32_t size, compilation;
};

/* A place in compiled code for which the compiler has kept the chain of inlined calls. */
struct jvm_record {
    uint32_t offset, scope;
};

/* An instruction whose chain is known, or can be inferred. */
struct jvm_mark {
    uint32_t offset, scope;
};

/* A stretch of a blob with an entry of its own. */
struct jvm_routine {
    uint32_t start, end;
    uint32_t function; /* the host's id of its name, if it is a stub */
    bool enters_method, resumes_deoptimised, switches_continuation;
    bool is_outlined;
    struct code_outline outline;
};

struct jvm_frame {
    uint32_t function, line;
};

/* What is known of one address in a compiled method. */
struct jvm_site {
    struct caller_places places;
    uint32_t first_frame, frame_count; /* in the blob's `frames`, innermost first */
    bool is_estimate;                  /* the compiler kept no record of this instruction */
};

enum { BLOB_NAME_SIZE = 64 };

struct jvm_blob {
    uint64_t address;
    struct jvm_blob_identity identity;
    enum jvm_blob_kind kind;
    char name[BLOB_NAME_SIZE];
    uint64_t code;
    uint32_t code_size;
    int32_t frame_size; /* in bytes; 0 if it has none or it varies */

    /* Of a compiled method. Places are offsets in the code, and may lie outside it. */
    uint32_t stubs, verified_entry, osr_entry, frame_complete, deopt_handlers[2];
    int32_t original_pc; /* where in a deoptimised frame its true return address is */
    VECTOR(uint8_t) instructions, scopes, metadata, null_checks;
    VECTOR(struct jvm_record) records; /* rising */

    /* Worked out when first needed. */
    struct jvm_routine whole;
    VECTOR(struct jvm_routine) routines; /* rising */
    VECTOR(struct jvm_mark) marks;       /* rising */
    bool has_routines, has_marks;
    struct map site_index; /* twice the offset, plus one for a return -> the index in `sites` */
    VECTOR(struct jvm_site) sites;
    VECTOR(struct jvm_frame) frames;

    /* The code cache's. */
    uint64_t first_read_ns, checked_ns;
    bool was_in_use;
};

enum jvm_block_state {
    BLOCK_UNREADABLE,
    BLOCK_FREE,
    /* These three tell only methods apart. */
    BLOCK_UNFINISHED,
    BLOCK_RETIRED, /* a method that is no longer called, and will be freed */
    BLOCK_IN_USE,
};

/* `address` is that of the blob, which follows its block's header. */
enum jvm_block_state jvm_blob_identify(const struct jvm *jvm, uint64_t address,
                                       struct jvm_blob_identity *out);
/* NULL if there is none at `address`, or it fails its checks. */
struct jvm_blob *jvm_blob_read(const struct jvm *jvm, uint64_t address);
void jvm_blob_destroy(struct jvm_blob *blob);
/* The index of the first record at `offset` or after it, or their count. */
size_t jvm_blob_next_record(const struct jvm_blob *blob, uint32_t offset);
/* The scope of the record at exactly `offset`, or 0. */
uint32_t jvm_blob_scope_at(const struct jvm_blob *blob, uint32_t offset);

static inline bool jvm_blob_is_method(const struct jvm_blob *blob)
{
    return blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
}
