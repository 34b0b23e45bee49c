#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <zlib.h>

static PyObject *checksum(PyObject *module, PyObject *args) {
    const char *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "s#", &text, &size))
        return NULL;
    return PyLong_FromUnsignedLong(crc32_z(0, (const Bytef *)text, size));
}

static PyMethodDef methods[] = {
    {"checksum", checksum, METH_VARARGS, "Return the CRC-32 of a text."},
    {NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_checksum", NULL, 0, methods};

PyMODINIT_FUNC PyInit__checksum(void) { return PyModule_Create(&module); }
