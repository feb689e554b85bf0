#include "tool/tree.h"

#include "base/files.h"
#include "base/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list args;
    va_start(args, format);
    if (vsnprintf(path.text, sizeof path.text, format, args) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(args);
    return path;
}

int cannot_write(const char *path, struct error *err)
{
    return FAIL(err, errno, "cannot write %s: %s; choose another place with --state or TMPDIR",
                path, strerror(errno));
}

/* A free name beside `path`, in a folder that exists. */
static struct path draft_of(const char *path)
{
    make_folders(path_of("%.*s", (int)(base_name(path) - path), path).text);
    struct path draft = path_of("%s.new%d", path, getpid());
    unlink(draft.text);
    return draft;
}

int put_file(const char *path, mode_t mode, const void *bytes, size_t count, struct error *err)
{
    struct path draft = draft_of(path);
    AUTO_CLOSE int fd = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, bytes, count) < 0 || fchmod(fd, mode) < 0 ||
        rename(draft.text, path) < 0)
        return cannot_write(path, err);
    return 0;
}

int put_text(const char *path, struct error *err, const char *format, ...)
{
    AUTO_TEXT struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    return text.failed ? FAIL_NO_MEMORY(err) : put_file(path, 0644, text.data, text.length, err);
}

int put_symlink(const char *path, const char *target, struct error *err)
{
    struct path draft = draft_of(path);
    return symlink(target, draft.text) < 0 || rename(draft.text, path) < 0 ? cannot_write(path, err)
                                                                           : 0;
}

void remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder)
        take_fd(&fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (!same_string(entry->d_name, ".") && !same_string(entry->d_name, ".."))
            remove_tree(dirfd(folder), entry->d_name);
    unlinkat(parent, name, AT_REMOVEDIR);
}
