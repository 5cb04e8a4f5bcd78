#include "cuda/entries.h"

#include "arrays/cupy.h"
#include "arrays/exchange.h"
#include "cuda/graphs.h"
#include "exec/code.h"

COLD static int refuse_streams(void) {
    PyErr_SetString(PyExc_ValueError,
                    "the kernel uses the memory of several libraries, whose current streams differ. Make them the "
                    "same, as `with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):` does");
    return STATUS_ABANDONED;
}

/* CUDA has two handles for the legacy default stream, 0 and 1. This maps both to 0, so that they compare equal. */
static CuHandle plain_stream(CuHandle stream) { return (uintptr_t)stream == 1 ? NULL : stream; }

/* The entry of code whose GPU arrays were imported through an Exchange. It launches on the current stream of the
 * arrays' own library, and not on cupy's. */
static int run_on_importer_stream(const Slot *context, Frame *frame) {
    const ImporterStreams *streams = &frame->code->importer_streams;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(streams->owners); i++) {
        PyObject *owner = PyTuple_GET_ITEM(streams->owners, i);
        CuHandle stream;
        if (owner == Py_None ? current_cupy_stream(streams->gpu, &stream)
                             : ((Exchange *)owner)->table->current_stream(DL_CUDA, streams->gpu, &stream))
            return STATUS_ABANDONED;
        if (i && plain_stream(stream) != frame->stream)
            return refuse_streams();
        frame->stream = plain_stream(stream);
    }
    frame->has_stream = true;
    return streams->entry(context, frame);
}

static PyObject *code_hold_back_stages(Code *self, PyObject *Py_UNUSED(unused)) {
    if (!self->batch_entry) {
        self->batch_entry = self->entry;
        self->entry = run_gpu_batch;
    }
    Py_RETURN_NONE;
}

static PyObject *code_follow_streams(Code *self, PyObject *args) {
    ImporterStreams streams = {.entry = self->entry};
    if (!PyArg_ParseTuple(args, "iO!", &streams.gpu, &PyTuple_Type, &streams.owners))
        return NULL;
    if (!self->importer_streams.entry) {
        Py_INCREF(streams.owners);
        self->importer_streams = streams;
        self->entry = run_on_importer_stream;
    }
    Py_RETURN_NONE;
}

PyMethodDef cuda_code_methods[] = {
    {"hold_back_stages", AS_METHOD(code_hold_back_stages), METH_NOARGS, NULL},
    {"follow_streams", AS_METHOD(code_follow_streams), METH_VARARGS, NULL},
    {"keep_state", code_keep_state, METH_VARARGS, NULL},
    {0},
};
