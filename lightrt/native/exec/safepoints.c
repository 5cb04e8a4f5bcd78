#include "exec/safepoints.h"

#include "base/clock.h"
#include "cpython/interpreter.h"
#include "exec/draws.h"
#include "exec/pool.h"

#include <unistd.h>

/* Checks for signals are this far apart because each takes the GIL, which a busy Python thread yields only after 5
 * ms. */
static const double SIGNAL_INTERVAL_US = 50000;

static int run_signal_handlers(void) {
    pid_t process = getpid();
    if (PyErr_CheckSignals() < 0)
        return -1;
    if (getpid() == process)
        return 0;
    /* A handler forked, and this is the child. It has no workers, and cannot tell how far they had come. */
    PyErr_SetString(PyExc_RuntimeError, "a signal handler forked during a launch, which the child cannot finish");
    return -1;
}

int poll_launch(Frame *frame) {
    if (frame->job && job_is_abandoned(frame))
        return STATUS_ABANDONED;
    if (frame->on_worker)
        return STATUS_OK;

    Ticks now = clock_now();
    if (!frame->long_since) { /* this is the first poll, so the thread still holds the GIL */
        frame->long_since = now;
        /* Only the main thread checks for signals, since no other would find one. Also, when Python exits, a daemon
         * thread is ended at the point where it asks for the GIL. That must not happen while workers are using the job
         * on its stack. */
        frame->signals_due = is_main_thread() ? now + ticks_from_us(SIGNAL_INTERVAL_US) : UINT64_MAX;
    } else if (now > frame->signals_due) {
        hold_gil(frame);
        close_sources(frame);
        if (run_signal_handlers() < 0)
            return STATUS_ABANDONED;
        frame->signals_due = clock_now() + ticks_from_us(SIGNAL_INTERVAL_US);
    }
    if (!frame->released)
        frame->released = PyEval_SaveThread();
    return STATUS_OK;
}
