// Stands in for NVIDIA's driver and for cuFile, with host memory as the GPUs'. It does a stream's
// work only when that is waited for, and aborts on a call that breaks the rules of either library.
//
// SIMULATED_GPUS is their number. SIMULATED_GDS is "direct", "unserved" or "peer-to-peer", and else
// there is no nvidia-fs. SIMULATED_FAULT is "small-gpu", "lost-copy", "failed-copy" or "failed-io".
// SIMULATED_UPLOADS names a file that gets the length of each copy to a GPU.
#define _GNU_SOURCE
#include <assert.h>
#include <linux/aio_abi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100, LAUNCH_FAILED = 719, MOST_WORK = 1 << 16 };

typedef struct { char *to; const char *from; size_t len, pitch; uint32_t word; } Work;
typedef struct { long context; size_t count; Work work[MOST_WORK]; } Stream;
typedef struct { int code, cuda_code; } Status;

static __thread long current;

static int is(const char *name, const char *value) {
    return getenv(name) && !strcmp(getenv(name), value);
}

// An address on a GPU has its context in the top byte, so that the host cannot use it.
static char *host_address(uint64_t address) {
    assert(current && address >> 56 == (uint64_t)current);
    return (char *)(address << 8 >> 8);
}

static int gpus(void) { return getenv("SIMULATED_GPUS") ? atoi(getenv("SIMULATED_GPUS")) : 1; }

int cuInit(unsigned flags) { return gpus() ? 0 : NO_DEVICE; }
int cuGetErrorString(int code, const char **text) { *text = "a simulated fault"; return 0; }
int cuDeviceGetCount(int *count) { *count = gpus(); return 0; }
int cuDeviceGet(int *device, int number) { assert(number < gpus()); *device = number; return 0; }
int cuDeviceGetName(char *to, int len, int device) { snprintf(to, len, "Simulated GPU"); return 0; }
int cuDeviceGetPCIBusId(char *to, int len, int gpu) { snprintf(to, len, "0000:A%d:00.0", gpu); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1ul << 30; return 0; }
int cuDevicePrimaryCtxRetain(long *context, int device) { *context = device + 1; return 0; }
int cuCtxSetCurrent(long context) { current = context; return 0; }
int cuMemHostRegister_v2(void *memory, size_t len, unsigned flags) { assert(current); return 0; }
int cuMemHostUnregister(void *memory) { assert(current); return 0; }
int cuMemFree_v2(uint64_t address) { free(host_address(address)); return 0; }

int cuMemAlloc_v2(uint64_t *address, size_t len) {
    if (is("SIMULATED_FAULT", "small-gpu")) return OUT_OF_MEMORY;
    *address = (uint64_t)memset(aligned_alloc(4096, len), 0, len) | (uint64_t)current << 56;
    return 0;
}

int cuStreamCreate(Stream **stream, unsigned flags) {
    *stream = calloc(1, sizeof(Stream));
    (*stream)->context = current;
    return 0;
}

int cuStreamDestroy_v2(Stream *stream) { free(stream); return 0; }

static int add(Stream *stream, Work work) {
    assert(stream->context == current && stream->count < MOST_WORK);
    // Only those of the I/O threads are as small.
    if (work.from && work.len < 1 << 20) {
        if (is("SIMULATED_FAULT", "lost-copy")) return 0;
        if (is("SIMULATED_FAULT", "failed-copy")) return LAUNCH_FAILED;
    }
    stream->work[stream->count++] = work;
    return 0;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const char *from, size_t len, Stream *stream) {
    FILE *lengths = getenv("SIMULATED_UPLOADS") ? fopen(getenv("SIMULATED_UPLOADS"), "a") : NULL;
    if (lengths) fprintf(lengths, "%zu\n", len), fclose(lengths);
    return add(stream, (Work){host_address(to), from, len});
}

int cuMemcpyDtoHAsync_v2(char *to, uint64_t from, size_t len, Stream *stream) {
    return add(stream, (Work){to, host_address(from), len});
}

int cuMemsetD2D32Async(uint64_t to, size_t pitch, unsigned word, size_t width, size_t rows, Stream *stream) {
    assert(width == 1);
    return add(stream, (Work){host_address(to), NULL, rows, pitch, word});
}

int cuStreamSynchronize(Stream *stream) {
    for (Work *work = stream->work; work < stream->work + stream->count; work++) {
        if (work->from) memcpy(work->to, work->from, work->len);
        else for (size_t row = 0; row < work->len; row++) memcpy(work->to + row * work->pitch, &work->word, 4);
    }
    stream->count = 0;
    return 0;
}

Status cuFileDriverOpen(void) { return (Status){0}; }
void cuFileHandleDeregister(long handle) {}
Status cuFileBufRegister(uint64_t address, size_t len, int flags) { host_address(address); return (Status){0}; }
Status cuFileBufDeregister(uint64_t address) { return (Status){0}; }

// As cuFile 1.15 does, it refuses a file that has no name.
Status cuFileHandleRegister(long *handle, int *described) {
    struct stat file;
    fstat(*handle = described[2], &file);
    return (Status){file.st_nlink ? 0 : 5031};
}

Status cuFileDriverGetProperties(unsigned *words) {
    words[0] = is("SIMULATED_GDS", "direct") || is("SIMULATED_GDS", "unserved") ? 2 : 0;
    words[6] = is("SIMULATED_GDS", "peer-to-peer") << 11;
    return (Status){0};
}

static ssize_t transfer(int writes, long file, char *memory, size_t len, off_t offset) {
    // cuFile would send it through the page cache.
    assert((len | offset | (size_t)memory) % 4096 == 0);
    if (is("SIMULATED_FAULT", "failed-io") && len < 1 << 20) return -5011;
    if (is("SIMULATED_FAULT", "lost-copy") && len < 1 << 20) return len;
    if (!is("SIMULATED_GDS", "direct"))
        return writes ? pwrite(file, memory, len, offset) : pread(file, memory, len, offset);
    // As with nvidia-fs, the kernel does not count this as a call of `read`.
    static __thread aio_context_t queue;
    if (!queue) syscall(SYS_io_setup, 1, &queue);
    struct iocb request = {.aio_lio_opcode = writes, .aio_fildes = file, .aio_buf = (uint64_t)memory,
                           .aio_nbytes = len, .aio_offset = offset}, *requests = &request;
    struct io_event done;
    if (syscall(SYS_io_submit, queue, 1, &requests) < 0) return -1;
    while (syscall(SYS_io_getevents, queue, 1, 1, &done, NULL) < 1) {}
    return done.res;
}

ssize_t cuFileRead(long file, uint64_t start, size_t len, off_t offset, off_t place) {
    return transfer(0, file, host_address(start) + place, len, offset);
}

ssize_t cuFileWrite(long file, uint64_t start, size_t len, off_t offset, off_t place) {
    return transfer(1, file, host_address(start) + place, len, offset);
}
