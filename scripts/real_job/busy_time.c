// Adds up the time in which a process has libaio requests under way. Load it with LD_PRELOAD.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libaio.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long pending;
static double busy_since, busy;
static __typeof__(io_submit) *submit;
static __typeof__(io_pgetevents) *reap;

__attribute__((constructor)) static void find_libaio(void) {
    void *libaio = dlopen("libaio.so", RTLD_LAZY);
    submit = dlsym(libaio, "io_submit");
    reap = dlsym(libaio, "io_pgetevents");
}

static void add_pending(long requests) {
    pthread_mutex_lock(&mutex);
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = clock.tv_sec + clock.tv_nsec / 1e9;
    if (pending == 0) busy_since = now;
    pending += requests;
    if (pending == 0) busy += now - busy_since;
    pthread_mutex_unlock(&mutex);
}

int io_submit(io_context_t queue, long count, struct iocb *requests[]) {
    add_pending(count);
    return submit(queue, count, requests);
}

int io_pgetevents(io_context_t queue, long fewest, long most, struct io_event *events,
                  struct timespec *timeout, sigset_t *signals) {
    int count = reap(queue, fewest, most, events, timeout, signals);
    if (count > 0) add_pending(-count);
    return count;
}

double busy_seconds(void) { return busy; }
