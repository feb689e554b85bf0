#include "tool/libraries.h"

#include "base/files.h"
#include "base/scope.h"
#include "base/units.h"
#include "state/faults.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

static const char *const stems[] = {"libnvidia-ml.so", "libcuda.so"};

struct path installed_prefix(void)
{
    struct path path = {0};
    if (!realpath("/proc/self/exe", path.text))
        return path_of("..");
    for (int up = 0; up < 2 && strchr(path.text, '/'); up++)
        *strrchr(path.text, '/') = '\0';
    return path;
}

static struct path original_of(const char *stem)
{
    return path_of("%s/lib/gpuset/sim/%s.1", installed_prefix().text, stem);
}

struct library {
    struct text bytes;
    char *names, *names_end; /* the strings of its dynamic symbols */
};

static void library_free(struct library *library)
{
    text_free(&library->bytes);
}

#define AUTO_LIBRARY __attribute__((cleanup(library_free)))

static bool copy_part(const struct text *bytes, size_t offset, void *part, size_t size)
{
    if (offset > bytes->length || size > bytes->length - offset)
        return false;
    memcpy(part, bytes->data + offset, size);
    return true;
}

static bool find_names(struct library *library)
{
    const struct text *bytes = &library->bytes;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!copy_part(bytes, 0, &header, sizeof header))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        if (!copy_part(bytes, header.e_shoff + i * sizeof section, &section, sizeof section) ||
            section.sh_type != SHT_STRTAB || !(section.sh_flags & SHF_ALLOC) ||
            section.sh_offset + section.sh_size > bytes->length)
            continue;
        library->names = bytes->data + section.sh_offset;
        library->names_end = library->names + section.sh_size;
        return true;
    }
    return false;
}

static int library_read(struct library *library, const char *stem, struct error *err)
{
    struct path path = original_of(stem);
    AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read_all(fd, &library->bytes, 64 * MIB) < 0)
        return FAIL(err, errno, "cannot read %s: %s; install gpuset again", path.text,
                    strerror(errno));
    if (!find_names(library))
        return FAIL(err, ENOEXEC, "%s is damaged; install gpuset again", path.text);
    return 0;
}

static bool exports(const struct library *library, const char *wanted, size_t length,
                    bool any_version)
{
    for (const char *name = library->names; name < library->names_end; name += strlen(name) + 1)
        if (strncmp(name, wanted, length) == 0 &&
            (!name[length] || (any_version && name[length] == '_')))
            return true;
    return false;
}

static int check_list(const struct library libraries[2], const char *key, const char *list,
                      struct error *err)
{
    bool any_version = !same_string(key, "missing");
    for (; *list; list += strcspn(list, ","), list += *list == ',') {
        size_t length = strcspn(list, ":,");
        if (!exports(&libraries[starts_with(list, "cu")], list, length, any_version))
            return FAIL(
                err, EINVAL,
                "%s names %.*s, which the simulated driver does not export; check its spelling and its _v2",
                key, (int)length, list);
    }
    return 0;
}

int libraries_check_names(const struct machine *machine, struct error *err)
{
    AUTO_LIBRARY struct library nvml = {0}, cuda = {0};
    if (library_read(&nvml, stems[0], err) < 0 || library_read(&cuda, stems[1], err) < 0)
        return -1;
    const struct library both[] = {nvml, cuda};
    for (int i = 0; i < MAX_DEVICES; i++)
        if (check_list(both, "refuse", machine->devices[i].refuse, err) < 0)
            return -1;
    if (check_list(both, "refuse", machine->refuse, err) < 0 ||
        check_list(both, "hang", machine->hang, err) < 0)
        return -1;
    return check_list(both, "missing", machine->missing, err);
}

/* A symbol whose name no longer matches its hash cannot be found. Returns how many were hidden. */
static int hide_missing(struct library *library, const struct machine *machine)
{
    int hidden = 0;
    for (char *name = library->names; name < library->names_end; name += strlen(name) + 1) {
        if ((starts_with(name, "nvml") || starts_with(name, "cu")) &&
            symbol_is_missing(machine, name)) {
            *name = '_';
            hidden++;
        }
    }
    return hidden;
}

static int write_library(const char *folder, const struct machine *machine, const char *stem,
                         struct error *err)
{
    AUTO_LIBRARY struct library library = {0};
    if (library_read(&library, stem, err) < 0)
        return -1;
    int hidden = hide_missing(&library, machine);
    struct path soname = path_of("%s/lib/%s.1", folder, stem);
    struct statvfs mount;
    if (statvfs(folder, &mount) == 0 && (mount.f_flag & ST_NOEXEC))
        return hidden
                   ? FAIL(
                         err, EPERM,
                         "%s is mounted noexec, and this machine needs its own libraries there; choose another place with --state or TMPDIR",
                         folder)
                   : put_symlink(soname.text, original_of(stem).text, err);
    const char *version = *machine->library_version ? machine->library_version : machine->driver;
    struct path file = path_of("%s/lib/%s.%s", folder, stem, *version ? version : "1");
    if (put_file(file.text, 0755, library.bytes.data, library.bytes.length, err) < 0)
        return -1;
    return same_string(file.text, soname.text)
               ? 0
               : put_symlink(soname.text, base_name(file.text), err);
}

int libraries_write(const char *folder, const struct machine *machine, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (write_library(folder, machine, stems[i], err) < 0)
            return -1;
    return 0;
}
