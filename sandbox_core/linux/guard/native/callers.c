/* Looking into the threads that make trapped calls. */
#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096
#define SHORT_PATH 256
#define PIDFD_OF_THREAD O_EXCL

static void forget(struct caller *caller) {
    const int held[] = {caller->folder, caller->status, caller->handle};
    for (size_t index = 0; caller->thread && index < sizeof held / sizeof *held; index++)
        if (held[index] >= 0)
            close(held[index]);
    *caller = (struct caller){.folder = -1, .status = -1, .handle = -1};
}

void forget_callers(struct guard *guard) {
    for (size_t index = 0; index < REMEMBERED_CALLERS; index++)
        forget(&guard->callers[index]);
}

/* The handles of a thread that has ended stop working, so one that inherits its id is not mistaken for it. */
static struct caller *current(struct guard *guard) {
    pid_t thread = (pid_t)guard->call.pid;
    for (size_t index = 0; index < REMEMBERED_CALLERS; index++)
        if (guard->callers[index].thread == thread)
            return &guard->callers[index];
    struct caller *caller = &guard->callers[guard->next_caller++ % REMEMBERED_CALLERS];
    forget(caller);
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", thread);
    caller->thread = thread;
    caller->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return caller;
}

bool read_memory(const struct guard *guard, uint64_t address, void *buffer, size_t size) {
    struct iovec local = {buffer, size}, remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv((pid_t)guard->call.pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* Each read stays inside one page, because the next may not be mapped. */
bool read_string(const struct guard *guard, uint64_t address, char text[PATH_MAX]) {
    for (size_t done = 0; done < PATH_MAX;) {
        size_t size = PAGE - (address + done) % PAGE, most = done ? PATH_MAX - done : SHORT_PATH;
        size = size < most ? size : most;
        if (!read_memory(guard, address + done, text + done, size))
            return false;
        if (memchr(text + done, '\0', size))
            return true;
        done += size;
    }
    return false;
}

static size_t read_link(struct guard *guard, const char *name, char target[PATH_MAX]) {
    struct caller *caller = current(guard);
    ssize_t length = readlinkat(caller->folder, name, target, PATH_MAX);
    if (length <= 0 || length >= PATH_MAX) {
        forget(caller);
        return 0;
    }
    target[length] = '\0';
    return (size_t)length;
}

/* The start has no symlink in it, so a leading ".." can be taken as text. Any other stays in the path. */
bool absolute_path(struct guard *guard, int start, uint64_t address, char path[PATH_MAX]) {
    char written[PATH_MAX], link[32] = "cwd";
    if (!read_string(guard, address, written))
        return false;
    const char *rest = written;
    size_t length = 0;
    if (*rest != '/') {
        if (start != AT_FDCWD)
            snprintf(link, sizeof link, "fd/%d", start);
        if (!(length = read_link(guard, link, path)) || *path != '/')
            return false;
        for (; !strncmp(rest, "./", 2) || !strncmp(rest, "../", 3); rest = strchr(rest, '/') + 1)
            if (rest[1] == '.')
                while (length && path[--length] != '/') {
                }
        path[length++] = '/';
    }
    if (length + strlen(rest) >= PATH_MAX)
        return false;
    char *end = path + length;
    for (; *rest; rest++) {
        if (*rest == '/' && rest[1] == '.' && rest[2] == '/')
            rest++;
        else
            *end++ = *rest;
    }
    *end = '\0';
    return true;
}

bool read_umask(struct guard *guard, mode_t *mask) {
    static const char label[] = "\nUmask:\t";
    struct caller *caller = current(guard);
    if (caller->status < 0)
        caller->status = openat(caller->folder, "status", O_RDONLY | O_CLOEXEC);
    /* The kernel escapes line breaks in the name, which comes first. */
    char text[160] = "";
    const char *line = pread(caller->status, text, sizeof text - 1, 0) > 0 ? strstr(text, label) : NULL;
    if (!line) {
        forget(caller);
        return false;
    }
    *mask = (mode_t)strtoul(line + strlen(label), NULL, 8);
    return true;
}

/* True also if that cannot be told. */
bool is_program(struct guard *guard, const char *name) {
    char path[PATH_MAX];
    const char *slash = read_link(guard, "exe", path) ? strrchr(path, '/') : NULL;
    return !slash || !strcmp(slash + 1, name);
}

int borrow(struct guard *guard, int descriptor) {
    struct caller *caller = current(guard);
    if (caller->handle < 0)
        caller->handle = (int)syscall(SYS_pidfd_open, caller->thread, PIDFD_OF_THREAD);
    if (caller->handle < 0) /* Before Linux 6.9, only a process's first thread has a handle. */
        caller->handle = (int)syscall(SYS_pidfd_open, caller->thread, 0);
    int copy = (int)syscall(SYS_pidfd_getfd, caller->handle, descriptor, 0);
    if (copy < 0 && errno == ESRCH)
        forget(caller);
    return copy;
}
