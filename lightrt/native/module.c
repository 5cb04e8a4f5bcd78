/* lightrt._native: the launcher, the thread pool and the profiler. Start reading at launch/launch.c.
 *
 * The folders are listed from the lowest layer to the highest, and each includes only those listed before it:
 *
 *   base/      CPython's and numpy's headers, slots, the clock, what protects shared memory, and the processor's own
 *   cpython/   the interpreter's private layouts, its call stack, and inline caches for globals and attributes
 *   x86_64/    the assembler with which guard stubs are written
 *   arrays/    type keys, and reading the arrays of numpy, cupy and other libraries
 *   exec/      running compiled code: its ABI, runtime calls, safepoints, the thread pool, and boxing results
 *   profile/   the sampled counters that are always on, and the Profiler's recorder
 *   cuda/      the driver, issuing stages, workspaces, graphs and device times
 *   launch/    from a Python call to compiled code: binding, guards, guard stubs, packing, `map`, batches and tapes
 *
 * The one exception is exec/runtime_calls.c, whose table also names the runtime calls of cuda/queue.h. */
#define LIGHTRT_IMPORTS_NUMPY
#include "arrays/borrowed_array.h"
#include "arrays/cupy.h"
#include "arrays/exchange.h"
#include "cuda/entries.h"
#include "cuda/module.h"
#include "cuda/queue.h"
#include "cuda/timing.h"
#include "exec/draws.h"
#include "exec/linear_algebra.h"
#include "exec/pool.h"
#include "exec/scratch.h"
#include "exec/seed.h"
#include "launch/batch.h"
#include "launch/launcher.h"
#include "launch/map.h"
#include "launch/tape.h"
#include "profile/call_counter.h"
#include "profile/recorder.h"
#include "profile/scope.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lightrt._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() < 0)
        return NULL;
    clock_start();
    PyObject *module = PyModule_Create(&definition);
    if (module && (threads_init(module) || inline_cache_init() || interpreter_init() ||
                   PyModule_AddIntMacro(module, USES_INTERNALS) || type_keys_init(module) || captures_init(module) || context_init(module) || output_init(module) ||
                   code_init(module, cuda_code_methods) || counters_init(module) || seed_init(module) ||
                   pool_init(module) || launcher_init(module) || recorder_init(module) || scope_init(module) ||
                   cupy_init(module) || cuda_driver_init(module) || cuda_module_init(module) ||
                   cuda_queue_init(module) || cuda_timing_init(module) || batch_init(module) ||
                   map_init(module) || borrowed_array_init(module) || exchange_init(module) ||
                   guard_stubs_init(module) || scratch_init(module) || linear_algebra_init(module) ||
                   state_init(module) || draws_init(module) || call_counter_init(module) || tape_init(module) ||
                   geometry_init(module)))
        Py_CLEAR(module);
    return module;
}
