#include "cpython/interpreter.h"

#if USES_INTERNALS

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif
#pragma GCC diagnostic pop

#if PY_VERSION_HEX >= 0x030D0000
#define CURRENT_FRAME(thread) (thread)->current_frame
#define CODE_OF(frame) _PyFrame_GetCode(frame)
#else
#define CURRENT_FRAME(thread) (thread)->cframe->current_frame
#define CODE_OF(frame) (frame)->f_code
#endif

void read_call_stack(CallSite *sites, int most) {
    const CallSite *end = sites + most;
    for (_PyInterpreterFrame *frame = CURRENT_FRAME(PyThreadState_Get()); frame && sites != end; frame = frame->previous)
        if (!_PyFrame_IsIncomplete(frame))
            *sites++ = (CallSite){CODE_OF(frame), _PyInterpreterFrame_LASTI(frame) * (Py_ssize_t)sizeof(_Py_CODEUNIT)};
}

/* It is exported, but from 3.13 is declared only in an internal header. */
PyAPI_FUNC(int) _PyOS_IsMainThread(void);

bool is_main_thread(void) { return _PyOS_IsMainThread(); }

int interpreter_init(void) { return 0; }

#endif
