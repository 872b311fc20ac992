/* What became of a system call that a stop interrupted. */
#pragma once

enum call_repair {
    CALL_UNHARMED,
    CALL_RESTARTED, /* it starts again with its whole time-out */
    CALL_CONTINUED, /* the thread transfers the rest and then returns the total, unaided */
    CALL_IN_DOUBT,  /* the thread is asked whether a signal handler has ended it */
    CALL_OVER,      /* one has, which a later stop could not tell */
    CALL_CUT_SHORT, /* nothing could be done */
};
