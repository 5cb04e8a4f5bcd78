#include "cuda/module.h"

#include "cuda/workspace.h"

#include <stddef.h>

/* A wave is as many blocks as the GPU can run at once. This many waves are enough to even out iterations of unequal
 * cost, and few enough that the cost of starting a thread is shared among several iterations. */
enum { MOST_WAVES = 4 };

/* Reads (name, is_parallel, reductions, slots). */
static int load_stage(const Gpu *gpu, CuHandle module, PyObject *description, DeviceStage *stage) {
    const char *name;
    int is_parallel, reductions, per_processor, threads = Py_MIN(BLOCK_THREADS, gpu->most_threads);
    if (!PyArg_ParseTuple(description, "spiI", &name, &is_parallel, &reductions, &stage->slots) ||
        CU(cuModuleGetFunction, &stage->function, module, name) ||
        CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_processor, stage->function, threads, 0))
        return -1;
    int wave = Py_MAX(per_processor, 1) * gpu->processors;
    int blocks = reductions ? Py_MIN(wave, PARTIAL_SLOTS / reductions) : MOST_WAVES * wave;
    stage->threads = is_parallel ? (unsigned)threads : 1;
    stage->most_blocks = is_parallel ? (unsigned)blocks : 1;
    stage->reduces = reductions > 0;
    return 0;
}

static int load_stages(CudaModule *self, const char *image, PyObject *stages) {
    CuHandle module;
    if (CU(cuModuleLoadData, &module, image))
        return -1;
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        if (load_stage(self->gpu, module, PyTuple_GET_ITEM(stages, i), &self->stages[i]))
            return -1;
    return 0;
}

/* The driver's module is never unloaded: a graph that the user has captured may launch from it at any time. */
static PyObject *cuda_module_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    HOLD_RUNTIME_LOCK;
    int ordinal, prints, mode;
    PyObject *image, *stages;
    unsigned long long raw = 0;
    if (!PyArg_ParseTuple(args, "iSO!p|K", &ordinal, &image, &PyTuple_Type, &stages, &prints, &raw))
        return NULL;
    CudaModule *self = (CudaModule *)type->tp_alloc(type, PyTuple_GET_SIZE(stages));
    if (!self)
        return NULL;
    self->prints = prints;
    self->raw = (CuHandle)(uintptr_t)raw;
    if (!(self->gpu = open_gpu(ordinal)) || enter_gpu(self->gpu, &mode) ||
        leave_gpu(mode, Py_SIZE(self) && load_stages(self, PyBytes_AS_STRING(image), stages)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyTypeObject CudaModuleType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.CudaModule",
    .tp_basicsize = offsetof(CudaModule, stages),
    .tp_itemsize = sizeof(DeviceStage),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = cuda_module_new,
};

static const Constant constants[] = {
    CONSTANT(BLOCK_THREADS), CONSTANT(SHARED_SLOTS), CONSTANT(PARTIAL_SLOTS), CONSTANT(LOG_SLOTS),
    CONSTANT(SCRATCH_BYTES),
    {"STATUS_BYTES", sizeof(Status)},
    {"WORKSPACE_BYTES", sizeof(DeviceMemory)},
    {0},
};

int cuda_module_init(PyObject *module) {
    return PyModule_AddType(module, &CudaModuleType) || add_constants(module, constants);
}
