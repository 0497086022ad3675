/* The calls that installs and checkouts repeat, in their plainest form.
 *
 * As in `places.py`, the folder is opened with symlinks forbidden and the last name is never
 * followed, so the path that was cleared is the one that changes. */
#include "guard.h"
#include "recording.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifndef SECCOMP_ADDFD_FLAG_SEND
#define SECCOMP_ADDFD_FLAG_SEND 2
#endif
/* The kernel's, which the C library spells 0 on 64-bit machines. */
#ifdef __aarch64__
#define LARGE_FILE 0400000
#else
#define LARGE_FILE 0100000
#endif
#define HARMLESS_FLAGS \
    (O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | LARGE_FILE)
#define SMALL_ATTRIBUTE 1024

/* A handler's result is the call's own, or minus an error number, or one of these. */
#define UNSURE (-5000L)
#define ANSWERED (-5001L)

/* A name in an open folder. */
struct place {
    int folder;
    const char *name;
    char path[PATH_MAX];
};

/* What one call has open. It is closed before the answer, or else right after it. */
struct work {
    struct guard *guard;
    struct place places[2];
    int file;
    struct recording recording;
};

static long result(long value) { return value < 0 ? -errno : value; }

/* A thread's id could have passed to a stranger before its arguments were read. */
static bool is_waiting(const struct guard *guard) {
    return !ioctl(guard->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &guard->call.id);
}

static int open_exactly(const char *path, int flags, mode_t mode) {
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static bool clear(struct work *work, struct place *place, uint64_t start, uint64_t address) {
    char path[PATH_MAX];
    return absolute_path(work->guard, (int)start, address, path) &&
           sandgate_on_host(work->guard->clearance, path, place->path);
}

/* 0, or what the call ends in. */
static long open_folder(struct place *place) {
    char *slash = strrchr(place->path, '/');
    *slash = '\0';
    place->name = slash + 1;
    place->folder = open_exactly(place->path, O_PATH | O_DIRECTORY, 0);
    return place->folder >= 0 ? 0 : errno == ENOENT ? -ENOENT : UNSURE;
}

static long locate(struct work *work, struct place *place, uint64_t start, uint64_t address) {
    return clear(work, place, start, address) && is_waiting(work->guard) ? open_folder(place) : UNSURE;
}

static struct site site_of(const struct place *place) {
    return (struct site){place->folder, place->path, place->folder < 0 ? NULL : place->name};
}

static bool recorded(struct work *work, enum intent intent, const struct place *place) {
    return record(&work->recording, intent, site_of(place), NULL);
}

/* From the first place to the second. */
static bool both_recorded(struct work *work, enum intent intent) {
    struct site source = site_of(work->places);
    return record(&work->recording, intent, site_of(work->places + 1), &source);
}

static bool is_regular(const struct place *place) {
    struct stat found;
    return !fstatat(place->folder, place->name, &found, AT_SYMLINK_NOFOLLOW) && S_ISREG(found.st_mode);
}

/* The kernel must apply it, since a default ACL overrides it. `try_answer` puts ours back. */
static bool take_umask(struct work *work, long *usual) {
    mode_t mask;
    if (!read_umask(work->guard, &mask))
        return false;
    *usual = umask(mask);
    return true;
}

static long give(struct work *work, int flags, bool and_answer) {
    and_answer &= !work->guard->loses_answers;
    work->guard->gave_descriptor = true;
    struct seccomp_notif_addfd request = {
        .id = work->guard->call.id,
        .flags = and_answer ? SECCOMP_ADDFD_FLAG_SEND : 0,
        .srcfd = (unsigned)work->file,
        .newfd_flags = (unsigned)(flags & O_CLOEXEC),
    };
    long number = result(ioctl(work->guard->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
    return and_answer && number >= 0 ? ANSWERED : number;
}

static long open_existing(struct work *work, int flags) {
    struct place *place = work->places;
    /* A copy onto itself starts like this, and its source may have come through the gate. */
    if ((flags & (O_ACCMODE | O_TRUNC | O_APPEND)) == O_WRONLY || open_folder(place) || !is_regular(place))
        return UNSURE;
    /* Without O_NONBLOCK, a lease would stop the guard. */
    int safely = (flags & ~(O_CREAT | O_TRUNC)) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat found;
    work->file = openat(place->folder, place->name, safely);
    if (work->file < 0 || fstat(work->file, &found) || !S_ISREG(found.st_mode) ||
        fcntl(work->file, F_SETFL, flags) || !recorded(work, WRITING, place))
        return UNSURE;
    /* Only once the caller has room for the descriptor. */
    long number = give(work, flags, false);
    return number >= 0 && flags & O_TRUNC && ftruncate(work->file, 0) ? -errno : number;
}

static long open_file(struct work *work, uint64_t start, uint64_t address, int flags, mode_t mode,
                      long *usual) {
    struct place *place = work->places;
    int access = flags & ~HARMLESS_FLAGS;
    if ((access != O_WRONLY && access != O_RDWR) || !clear(work, place, start, address))
        return UNSURE;
    if ((flags & O_CREAT && !take_umask(work, usual)) || !is_waiting(work->guard))
        return UNSURE;
    if (!(flags & O_CREAT))
        return open_existing(work, flags);
    if (!recorded(work, CREATING, place))
        return UNSURE;
    work->file = open_exactly(place->path, flags | O_EXCL | O_NOFOLLOW, mode & 07777);
    if (work->file < 0 && errno == EEXIST)
        return flags & O_EXCL ? -EEXIST : open_existing(work, flags);
    if (work->file < 0)
        return errno == ENOENT ? -ENOENT : UNSURE;
    finish_recording(&work->recording, true, work->file);
    /* Our copy would make a program "busy", so it is closed before the answer. */
    long number = give(work, flags, !(mode & 0111));
    if (number == -EMFILE && !open_folder(place))
        unlinkat(place->folder, place->name, 0);
    return number;
}

static long make_folder(struct work *work, uint64_t start, uint64_t address, mode_t mode, long *usual) {
    struct place *place = work->places;
    long failed = take_umask(work, usual) ? locate(work, place, start, address) : UNSURE;
    if (!failed && !recorded(work, CREATING, place))
        return UNSURE;
    return failed ? failed : result(mkdirat(place->folder, place->name, mode & 07777));
}

static long remove_name(struct work *work, uint64_t start, uint64_t address, int flags) {
    struct place *place = work->places;
    long failed = flags & ~AT_REMOVEDIR ? UNSURE : locate(work, place, start, address);
    if (failed || !recorded(work, REMOVING, place))
        return failed ? failed : UNSURE;
    int removed = remove_recorded(&work->recording, site_of(place), flags);
    return removed == NOT_KEPT ? UNSURE : result(removed);
}

static long make_symlink(struct work *work, uint64_t target_address, uint64_t start, uint64_t address) {
    char target[PATH_MAX];
    struct place *place = work->places;
    if (!read_string(work->guard, target_address, target))
        return UNSURE;
    long failed = locate(work, place, start, address);
    if (!failed && !recorded(work, CREATING, place))
        return UNSURE;
    return failed ? failed : result(symlinkat(target, place->folder, place->name));
}

/* Only a regular file. The lock is ours alone, so no command can put a folder in its place. */
static long move_file(struct work *work, const __u64 names[4], unsigned flags) {
    struct place *old = work->places, *new = old + 1;
    if (flags & ~(unsigned)RENAME_NOREPLACE || locate(work, old, names[0], names[1]) || !is_regular(old))
        return UNSURE;
    long failed = locate(work, new, names[2], names[3]);
    /* `mv` always tries this first, and nothing should be kept for it. */
    if (!failed && flags && is_regular(new))
        return -EEXIST;
    if (!failed && !both_recorded(work, MOVING))
        return UNSURE;
    if (failed)
        return failed;
    return result(syscall(SYS_renameat2, old->folder, old->name, new->folder, new->name, flags));
}

/* A path to exactly the regular file, or folder, that a call names. */
static bool open_handle(struct work *work, uint64_t start, uint64_t address, bool folders, char link[32]) {
    struct stat found;
    if (!clear(work, work->places, start, address) || !is_waiting(work->guard))
        return false;
    work->file = open_exactly(work->places->path, O_PATH, 0);
    snprintf(link, 32, "/proc/self/fd/%d", work->file);
    return work->file >= 0 && !fstat(work->file, &found) &&
           (S_ISREG(found.st_mode) || (folders && S_ISDIR(found.st_mode)));
}

static long make_link(struct work *work, const __u64 names[4], int flags) {
    char link[32];
    struct place *new = work->places + 1;
    if (flags & ~AT_SYMLINK_FOLLOW || is_program(work->guard, "git") ||
        !open_handle(work, names[0], names[1], false, link))
        return UNSURE;
    long failed = locate(work, new, names[2], names[3]);
    if (!failed && !both_recorded(work, LINKING))
        return UNSURE;
    return failed ? failed : result(linkat(AT_FDCWD, link, new->folder, new->name, AT_SYMLINK_FOLLOW));
}

static bool open_to_alter(struct work *work, uint64_t start, uint64_t address, char link[32]) {
    return open_handle(work, start, address, true, link) && recorded(work, ALTERING, work->places);
}

/* One of the caller's files that a guard checked and opened for writing: see `has_guards_flags()`. */
static bool borrow_written(struct work *work, uint64_t descriptor) {
    int flags = (work->file = borrow(work->guard, (int)descriptor)) < 0 ? 0 : fcntl(work->file, F_GETFL);
    return flags > 0 && flags & O_NOFOLLOW && flags & O_ACCMODE && is_waiting(work->guard);
}

static long set_mode(struct work *work, uint64_t start, uint64_t address, mode_t mode) {
    char link[32];
    return open_to_alter(work, start, address, link) ? result(chmod(link, mode & 07777)) : UNSURE;
}

static long set_owner(struct work *work, uint64_t start, uint64_t address, const __u64 ids[2], int flags) {
    char link[32];
    if (flags & ~AT_SYMLINK_NOFOLLOW || !open_to_alter(work, start, address, link))
        return UNSURE;
    return result(chown(link, (uid_t)ids[0], (gid_t)ids[1]));
}

static long set_times(struct work *work, uint64_t start, uint64_t address, uint64_t given_at, int flags) {
    char link[32];
    struct timespec given[2], *times = given_at ? given : NULL;
    if (flags & ~AT_SYMLINK_NOFOLLOW || (times && !read_memory(work->guard, given_at, given, sizeof given)))
        return UNSURE;
    if (!address) /* Only Landlock's filter traps this. */
        return !flags && borrow_written(work, start) ? result(futimens(work->file, times)) : UNSURE;
    if (!open_to_alter(work, start, address, link))
        return UNSURE;
    return result(utimensat(AT_FDCWD, link, times, 0));
}

static long set_attribute(struct work *work, const __u64 args[5]) {
    char name[PATH_MAX], value[SMALL_ATTRIBUTE];
    if (args[3] > sizeof value || !read_string(work->guard, args[1], name) ||
        !read_memory(work->guard, args[2], value, args[3]) || !borrow_written(work, args[0]))
        return UNSURE;
    return result(fsetxattr(work->file, name, value, args[3], (int)args[4]));
}

static long dispatch(struct work *work, int number, const __u64 args[6], long *usual) {
    const __u64 here = (__u64)AT_FDCWD;
    switch (number) {
    case SYS_openat:
        return open_file(work, args[0], args[1], (int)args[2], (mode_t)args[3], usual);
    case SYS_mkdirat:
        return make_folder(work, args[0], args[1], (mode_t)args[2], usual);
    case SYS_unlinkat:
        return remove_name(work, args[0], args[1], (int)args[2]);
    case SYS_symlinkat:
        return make_symlink(work, args[0], args[1], args[2]);
    case SYS_renameat:
        return move_file(work, args, 0);
    case SYS_renameat2:
        return move_file(work, args, (unsigned)args[4]);
    case SYS_linkat:
        return make_link(work, args, (int)args[4]);
    case SYS_fchmodat:
        return set_mode(work, args[0], args[1], (mode_t)args[2]);
    case SYS_fchownat:
        return set_owner(work, args[0], args[1], args + 2, (int)args[4]);
    case SYS_utimensat:
        return set_times(work, args[0], args[1], args[2], (int)args[3]);
    case SYS_fchmod:
        return borrow_written(work, args[0]) ? result(fchmod(work->file, (mode_t)args[1] & 07777)) : UNSURE;
    case SYS_fchown:
        if (!borrow_written(work, args[0]))
            return UNSURE;
        return result(fchown(work->file, (uid_t)args[1], (gid_t)args[2]));
    case SYS_fsetxattr:
        return set_attribute(work, args);
#ifdef SYS_open /* arm64 has only the calls above. */
    case SYS_open:
        return open_file(work, here, args[0], (int)args[1], (mode_t)args[2], usual);
    case SYS_mkdir:
        return make_folder(work, here, args[0], (mode_t)args[1], usual);
    case SYS_unlink:
        return remove_name(work, here, args[0], 0);
    case SYS_rmdir:
        return remove_name(work, here, args[0], AT_REMOVEDIR);
    case SYS_symlink:
        return make_symlink(work, args[0], here, args[1]);
    case SYS_rename:
        return move_file(work, (const __u64[]){here, args[0], here, args[1]}, 0);
    case SYS_link:
        return make_link(work, (const __u64[]){here, args[0], here, args[1]}, 0);
    case SYS_chmod:
        return set_mode(work, here, args[0], (mode_t)args[1]);
    case SYS_chown:
    case SYS_lchown:
        return set_owner(work, here, args[0], args + 1, 0);
#endif
    default:
        (void)here;
        return UNSURE;
    }
}

static bool is_rename(int number) {
#ifdef SYS_rename
    if (number == SYS_rename)
        return true;
#endif
    return number == SYS_renameat || number == SYS_renameat2;
}

static void answer(const struct guard *guard, long outcome) {
    if (guard->loses_answers && outcome >= 0 && !guard->gave_descriptor) {
        struct seccomp_notif_addfd impossible = {
            .id = guard->call.id, .flags = SECCOMP_ADDFD_FLAG_SETFD,
            .srcfd = (unsigned)guard->listener, .newfd = INT_MAX};
        ioctl(guard->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &impossible);
    }
    struct seccomp_notif_resp response = {
        .id = guard->call.id, .val = outcome < 0 ? 0 : outcome, .error = outcome < 0 ? (int)outcome : 0};
    ioctl(guard->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

bool try_answer(struct guard *guard) {
    struct group *group = guard->group;
    struct work work;
    work.guard = guard;
    guard->gave_descriptor = work.recording.begun = false;
    work.recording.ledger = guard->ledger;
    work.file = work.places[0].folder = work.places[1].folder = -1;
    long usual_umask = -1, outcome = UNSURE;
    if ((is_rename(guard->call.data.nr) ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&group->lock))
        return false;
    if (guard->clearance->epoch == atomic_load(&group->epoch))
        outcome = dispatch(&work, guard->call.data.nr, guard->call.data.args, &usual_umask);
    finish_recording(&work.recording, outcome >= 0 || outcome == ANSWERED, work.file);
    pthread_rwlock_unlock(&group->lock);
    if (usual_umask >= 0)
        umask((mode_t)usual_umask);
    const int held[] = {work.file, work.places[0].folder, work.places[1].folder};
    for (size_t index = 0; index < sizeof held / sizeof *held; index++)
        if (held[index] >= 0)
            close(held[index]);
    if (outcome != UNSURE && outcome != ANSWERED)
        answer(guard, outcome);
    return outcome != UNSURE;
}
