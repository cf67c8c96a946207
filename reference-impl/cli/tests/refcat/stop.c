// Preloaded into a process, this kills it just before its Nth change to a file's name, where N is
// in the variable STOP_AT. Those are the steps at which what is on disk changes for a reader.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int steps;

#define COUNT(name, parameters, arguments)                         \
    int name parameters {                                          \
        if (++steps == atoi(getenv("STOP_AT"))) raise(SIGKILL);    \
        int(*real) parameters = dlsym(RTLD_NEXT, #name);           \
        return real arguments;                                     \
    }

COUNT(rename, (const char *from, const char *to), (from, to))
COUNT(linkat, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags))
COUNT(unlink, (const char *path), (path))
