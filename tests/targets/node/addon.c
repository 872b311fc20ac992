/* A Node.js addon. Node-API is a stable interface, so the little of it that is used is declared
 * here, and one build serves every version. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef void *env, *value, *call_info;

int napi_get_cb_info(env, call_info, size_t *count, value *arguments, value *self, void **data);
int napi_get_value_uint32(env, value, uint32_t *out);
int napi_create_double(env, double, value *out);
int napi_call_function(env, value self, value function, size_t count, const value *, value *out);
int napi_create_function(env, const char *name, size_t length, value (*)(env, call_info), void *,
                         value *out);
int napi_set_named_property(env, value object, const char *name, value);
value napi_register_module_v1(env node, value exports);

static value first_argument(env node, call_info call, value *self)
{
    size_t count = 1;
    value argument = NULL;
    napi_get_cb_info(node, call, &count, &argument, self, NULL);
    return argument;
}

/* Each is a witness: its native frame tells which script called it. */
#define SPINNER(name) \
    static value name(env node, call_info call) \
    { \
        uint32_t rounds = 0; \
        napi_get_value_uint32(node, first_argument(node, call, NULL), &rounds); \
        for (volatile uint32_t sum = __LINE__; rounds; rounds--) \
            sum += rounds; \
        return NULL; \
    }

SPINNER(spin_0)
SPINNER(spin_1)
SPINNER(spin_2)
SPINNER(spin_3)
SPINNER(spin_4)

static value call_back(env node, call_info call)
{
    value self = NULL;
    value result = NULL;
    value function = first_argument(node, call, &self);
    napi_call_function(node, self, function, 0, NULL, &result);
    return result;
}

static value thread_ms(env node, call_info call)
{
    (void)call;
    struct timespec now;
    value result = NULL;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    napi_create_double(node, (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6, &result);
    return result;
}

static value pretend_version(env node, call_info call)
{
    uint32_t *const major = dlsym(RTLD_DEFAULT, "_ZN2v88internal7Version6major_E");
    napi_get_value_uint32(node, first_argument(node, call, NULL), major);
    return NULL;
}

value napi_register_module_v1(env node, value exports)
{
    static const struct {
        const char *name;
        value (*function)(env, call_info);
    } all[] = {{"spin0", spin_0},       {"spin1", spin_1},
               {"spin2", spin_2},       {"spin3", spin_3},
               {"spin4", spin_4},       {"callBack", call_back},
               {"threadMs", thread_ms}, {"pretendVersion", pretend_version}};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        value function = NULL;
        napi_create_function(node, all[i].name, SIZE_MAX, all[i].function, NULL, &function);
        napi_set_named_property(node, exports, all[i].name, function);
    }
    return exports;
}
