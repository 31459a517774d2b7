#include "libcontainer-c/linux/own_image.h"

#include "libcontainer-c/linux/process.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __ARM_FEATURE_BTI_DEFAULT
enum { GUARDS_BRANCHES = true };
#else
enum { GUARDS_BRANCHES = false };
#endif

/* The linker's name for the program's own header, which is at its lowest address. */
extern Elf64_Ehdr own_header __asm__("__ehdr_start");

struct pages {
    char *start;
    size_t bytes;
    off_t offset; /* in the file */
};

static const Elf64_Phdr *own_segments(void)
{
    return (void *)((char *)&own_header + own_header.e_phoff);
}

static char *address_of(const Elf64_Phdr *segment)
{
    const Elf64_Phdr *lowest = own_segments();

    while (lowest->p_type != PT_LOAD)
        lowest++;
    return (char *)&own_header + (segment->p_vaddr - lowest->p_vaddr);
}

/* As the loader does, this rounds the part that becomes read-only down, and any other up. */
static struct pages pages_of(const Elf64_Phdr *segment)
{
    const size_t page = getauxval(AT_PAGESZ);
    const size_t before = segment->p_vaddr % page;
    const size_t end =
        before + (segment->p_type == PT_LOAD ? segment->p_filesz + page - 1 : segment->p_memsz);

    return (struct pages){address_of(segment) - before, end - end % page,
                          (off_t)(segment->p_offset - before)};
}

static bool map_from(int file, const Elf64_Phdr *segment)
{
    const struct pages pages = pages_of(segment);

    return mmap(pages.start, pages.bytes, PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
                MAP_PRIVATE | MAP_FIXED, file, pages.offset) != MAP_FAILED;
}

/* No global may change between the copy and the move. A sanitizer would mind the gaps between globals. */
__attribute__((no_sanitize("address"))) static bool replace_with_copy(const Elf64_Phdr *segment)
{
    const struct pages pages = pages_of(segment);
    const volatile uint64_t *from = (void *)pages.start;
    uint64_t *copy =
        mmap(NULL, pages.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (copy == MAP_FAILED)
        return false;
    for (size_t i = 0; i < pages.bytes / sizeof *copy; i++)
        copy[i] = from[i];
    return mremap(copy, pages.bytes, pages.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) != MAP_FAILED;
}

static bool move_if_loaded(int file, const Elf64_Phdr *segment)
{
    if (segment->p_type != PT_LOAD)
        return true;
    return segment->p_flags & PF_W ? replace_with_copy(segment) : map_from(file, segment);
}

static bool protect_if_relocated(const Elf64_Phdr *segment)
{
    return segment->p_type != PT_GNU_RELRO ||
           mprotect(pages_of(segment).start, pages_of(segment).bytes, PROT_READ) == 0;
}

/* The call that sets the file sets the whole layout, so the rest is given back as it is. */
static bool name_as_executable(int file, struct error *err)
{
    struct prctl_mm_map layout = {.exe_fd = (uint32_t)file};

    if (!process_read_own_layout(&layout, err))
        return false;
    layout.brk = (uint64_t)syscall(SYS_brk, 0);
    return prctl(PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout, 0) == 0 ||
           fail_errno(err, "change the process's executable");
}

static bool check_movable(struct error *err)
{
    struct utsname kernel;

    if (GUARDS_BRANCHES)
        return fail(err, "the program's code would lose its branch protection");
    if (uname(&kernel) < 0 || strverscmp(kernel.release, "5.15") < 0)
        return fail(err, "before Linux 5.15, the binary would no longer be busy to a writer");
    return getauxval(AT_BASE) != 0 || fail(err, "the program is static, or /proc/self/exe is its loader");
}

/* The kernel lets go of the old file only once nothing is mapped from it. */
bool own_image_move_to(int file, struct error *err)
{
    const Elf64_Phdr *segments = own_segments();

    if (!check_movable(err))
        return false;
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (!move_if_loaded(file, &segments[i]))
            return fail_errno(err, "map the program again");
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (!protect_if_relocated(&segments[i]))
            return fail_errno(err, "make the program's relocations read-only again");
    return name_as_executable(file, err);
}
