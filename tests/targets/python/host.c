/* A program that embeds Python. The script calls back into it, and it calls the script again. */
#if __has_include(<Python.h>)
#include <Python.h>

__attribute__((noinline)) static void host_compute(void)
{
    for (volatile int i = 0; i < 300000; i++)
        ;
}

static PyObject *host_visit(PyObject *module, PyObject *callback)
{
    (void)module;
    host_compute();
    Py_XDECREF(PyObject_CallNoArgs(callback));
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"visit", host_visit, METH_O}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "host", NULL, -1, methods};

static PyObject *create_module(void)
{
    return PyModule_Create(&definition);
}

/* The second interpreter's objects lie where the first one's did. */
__attribute__((noinline)) int host_run(const char *name)
{
    char script[512];
    snprintf(script, sizeof script,
             "import host, time\n"
             "def inner():\n"
             "    sum(range(20000))\n"
             "def %s():\n"
             "    end = time.thread_time() + 0.15\n"
             "    while time.thread_time() < end:\n"
             "        host.visit(inner)\n"
             "%s()\n",
             name, name);
    PyImport_AppendInittab("host", create_module);
    Py_Initialize();
    const int status = PyRun_SimpleString(script);
    return Py_FinalizeEx() || status;
}

int main(void)
{
    return host_run("early") || host_run("later");
}
#endif
