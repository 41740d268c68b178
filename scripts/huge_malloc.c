/* Preloaded into fio, puts its I/O buffers on transparent huge pages. fio's own way to get huge
 * pages needs root to reserve them. */
#include <stddef.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *__libc_malloc(size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    if (size < 4096)
        return __libc_malloc(size);
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *memory = __libc_memalign(HUGE_PAGE, size);
    if (memory)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}
