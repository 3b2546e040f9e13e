/* What the oracle's mock lacks for programs other than its own probes. It is loaded before that mock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libdrm/amdgpu_drm.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

/* Freezing copies the code to the GPU, which needs a live queue. The loader has accepted it by then. */
int hsa_executable_freeze(uint64_t executable, const char *options) { return 0; }

/* libdrm asks twice for each text: for its length, and then with a buffer. */
static void give_text(char *buffer, __kernel_size_t *length, const char *text)
{
    *length = strlen(text);
    if (buffer)
        memcpy(buffer, text, *length);
}

/* amd-smi opens libdrm by itself, and crashes unless the driver has a version. */
int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    void *args = va_arg(list, void *);
    va_end(list);
    if (request != DRM_IOCTL_VERSION) {
        int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return next(fd, request, args);
    }
    struct drm_version *version = args;
    give_text(version->name, &version->name_len, "amdgpu");
    give_text(version->date, &version->date_len, "0");
    give_text(version->desc, &version->desc_len, "mock");
    return 0;
}
