#include "recording.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define SPREAD 0x9E3779B97F4A7C15u
#define VACATED 1
#define BUCKET_SIZE 128
#define KEPT_NAME_SIZE 24
#define LATEST_SECOND (INT64_MAX / 1000000000 - 1)

/* As in `changes/journal.py`. */
enum kind { FOLDER = 1, ALTERED, WRITTEN, REMOVED, LEFT, ARRIVED, MADE };

struct __attribute__((packed)) header {
    uint8_t kind, first;
    uint16_t target_size;
    uint32_t path_size, kept;
    uint64_t device;
    uint32_t mode;
    int64_t size, mtime, ctime;
    uint64_t inode;
    uint32_t links, uid, gid;
};

EXPORTED void sandgate_guard_record(struct guard *guard, struct ledger *ledger) { guard->ledger = ledger; }

static uint64_t key_of(const struct stat *file) {
    uint64_t key = ((uint64_t)file->st_ino + (uint64_t)file->st_dev * SPREAD) * SPREAD;
    return key > VACATED ? key : VACATED + 1;
}

static uint64_t *slot_of(const struct ledger *ledger, const struct stat *file) {
    uint64_t key = key_of(file), last = ledger->capacity - 1, index = key >> 32 & last;
    while (ledger->slots[index] && ledger->slots[index] != key)
        index = (index + 1) & last;
    return ledger->slots + index;
}

static void remember(struct ledger *ledger, const struct stat *file) {
    uint64_t *slot = slot_of(ledger, file);
    ledger->used += !*slot;
    *slot = key_of(file);
}

/* No cleared name is itself the top of an area, so the folder around it decides as well as it would. */
static bool is_recorded(const struct ledger *ledger, const struct site *site) {
    for (const struct area *area = ledger->scope; area->prefix; area++) {
        size_t size = (size_t)area->size - 1;
        if (!strncmp(site->above, area->prefix, size) && (!site->above[size] || site->above[size] == '/'))
            return area->recorded;
    }
    return false;
}

static int64_t nanoseconds(struct timespec time) {
    if (time.tv_sec > LATEST_SECOND || time.tv_sec < -LATEST_SECOND)
        return time.tv_sec > 0 ? INT64_MAX : -INT64_MAX;
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int look(const struct site *site, struct stat *found) {
    return site->name ? fstatat(site->folder, site->name, found, AT_SYMLINK_NOFOLLOW)
                      : lstat(site->above, found);
}

static void add(struct recording *recording, enum kind kind, const struct site *site, const struct stat *file,
                uint32_t kept) {
    char *start = recording->records + recording->size, *path = start + sizeof(struct header);
    char *end = stpcpy(path, site->above);
    if (site->name)
        end = stpcpy(stpcpy(end, "/"), site->name);
    bool is_link = S_ISLNK(file->st_mode) && site->name;
    ssize_t target = is_link ? readlinkat(site->folder, site->name, end, PATH_MAX) : 0;
    struct header header = {
        .kind = (uint8_t)kind,
        .first = !recording->size,
        .target_size = (uint16_t)(target > 0 ? target : 0),
        .path_size = (uint32_t)(end - path),
        .kept = kept,
        .device = file->st_dev,
        .mode = file->st_mode,
        .size = file->st_size,
        .mtime = nanoseconds(file->st_mtim),
        .ctime = nanoseconds(file->st_ctim),
        .inode = file->st_ino,
        .links = (uint32_t)file->st_nlink,
        .uid = file->st_uid,
        .gid = file->st_gid,
    };
    memcpy(start, &header, sizeof header);
    recording->size += sizeof header + header.path_size + header.target_size;
}

/* Its time is about to move. If it cannot be seen, the call will fail. */
static void add_folder(struct recording *recording, const struct site *site) {
    char *last = recording->ledger->last_folder;
    size_t size = site->name ? strlen(site->above) : (size_t)(strrchr(site->above, '/') - site->above);
    if (!strncmp(last, site->above, size) && !last[size])
        return;
    *(char *)mempcpy(last, site->above, size) = '\0';
    recording->has_folder = true;
    struct stat found;
    if (!(site->name ? fstat(site->folder, &found) : lstat(last, &found)))
        add(recording, FOLDER, &(struct site){.above = last}, &found, 0);
}

static bool append(struct recording *recording) {
    struct ledger *ledger = recording->ledger;
    ssize_t written = pwrite(ledger->journal, recording->records, recording->size, ledger->length);
    ledger->length += written > 0 ? written : 0;
    return written == (ssize_t)recording->size;
}

/* As in `changes/kept.py`. */
static void kept_name(char name[KEPT_NAME_SIZE], uint32_t number) {
    snprintf(name, KEPT_NAME_SIZE, "%u/%u", number / BUCKET_SIZE, number);
}

static uint32_t next_number(struct ledger *ledger) {
    uint32_t number = (uint32_t)++ledger->last_kept;
    if (number == 1 || number % BUCKET_SIZE == 0) {
        char name[KEPT_NAME_SIZE];
        snprintf(name, sizeof name, "%u", number / BUCKET_SIZE);
        if (!mkdirat(ledger->kept, name, 0700))
            fchmodat(ledger->kept, name, 0700, 0);
    }
    return number;
}

static bool copy_in(const struct ledger *ledger, const struct site *site, const char *number) {
    struct stat found;
    int source = openat(site->folder, site->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (source < 0)
        return false;
    int target = openat(ledger->kept, number, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool copied = target >= 0 && !fstat(source, &found) && S_ISREG(found.st_mode);
    if (copied && ioctl(target, FICLONE, source)) {
        ssize_t sent = 1;
        for (off_t left = found.st_size; left > 0 && sent > 0; left -= sent)
            sent = sendfile(target, source, NULL, (size_t)left);
        copied = sent >= 0;
    }
    close(source);
    return target >= 0 && !close(target) && copied;
}

/* Record what the call overwrites or removes. A removal's content is moved later, in place of the call. */
static bool add_loss(struct recording *recording, enum kind kind, const struct site *site) {
    struct ledger *ledger = recording->ledger;
    const struct stat *old = &recording->old;
    if (S_ISREG(old->st_mode) && !*slot_of(ledger, old)) {
        if (old->st_size > ledger->largest || old->st_size > ledger->room)
            return false;
        char number[KEPT_NAME_SIZE];
        recording->kept = next_number(ledger);
        ledger->room -= old->st_size;
        kept_name(number, recording->kept);
        /* Through another link, the file could still change in the store. */
        bool alone = kind == REMOVED && old->st_nlink == 1;
        recording->moved_in = alone && recording->intent == REMOVING;
        if (!recording->moved_in && (!alone || linkat(site->folder, site->name, ledger->kept, number, 0)) &&
            !copy_in(ledger, site, number))
            return false;
    }
    add(recording, kind, site, old, recording->kept);
    return true;
}

static bool add_move(struct recording *recording, const struct site *site, const struct site *source) {
    struct stat moved;
    if (look(source, &moved))
        return false;
    add_folder(recording, source);
    add_folder(recording, site);
    if (look(site, &recording->old))
        recording->old.st_mode = 0;
    else if (recording->old.st_ino == moved.st_ino || !add_loss(recording, REMOVED, site))
        return false;
    add(recording, LEFT, source, &moved, 0);
    add(recording, ARRIVED, site, &moved, 0);
    return true;
}

static bool add_call(struct recording *recording, const struct site *site, const struct site *source) {
    struct stat found;
    switch (recording->intent) {
    case CREATING:
        add_folder(recording, site);
        return true;
    case ALTERING:
    case LINKING:
        if (look(source ? source : site, &found))
            return false;
        if (source)
            add_folder(recording, site);
        add(recording, ALTERED, source ? source : site, &found, 0);
        if (source)
            add(recording, ARRIVED, site, &found, 0);
        return true;
    case WRITING:
        return !look(site, &recording->old) && add_loss(recording, WRITTEN, site);
    case MOVING:
        return add_move(recording, site, source);
    case REMOVING:
        /* Builds often remove what is not there. The call then fails by itself. */
        if (look(site, &recording->old)) {
            recording->old.st_mode = 0;
            return errno == ENOENT;
        }
        add_folder(recording, site);
        return add_loss(recording, REMOVED, site);
    }
    return false;
}

bool record(struct recording *recording, enum intent intent, struct site site, const struct site *source) {
    struct ledger *ledger = recording->ledger;
    /* An open tries to create before it writes. */
    finish_recording(recording, false, -1);
    if (!ledger)
        return true;
    bool is_from_outside = source && !is_recorded(ledger, source);
    if (!is_recorded(ledger, &site))
        return !source || is_from_outside;
    /* As when a package manager links from its cache. */
    if (is_from_outside && intent != LINKING)
        return false;
    atomic_store(&ledger->busy, 1);
    if (!atomic_load(&ledger->open) || ledger->used * 2 >= ledger->capacity ||
        ledger->length + (int64_t)sizeof recording->records > ledger->longest) {
        atomic_store(&ledger->busy, 0);
        return false;
    }
    recording->begun = true;
    recording->intent = is_from_outside ? CREATING : intent;
    recording->site = site;
    recording->length = ledger->length;
    recording->has_folder = recording->moved_in = false;
    recording->size = recording->kept = recording->old.st_mode = 0;
    return add_call(recording, &site, source) &&
           (recording->intent == CREATING || !recording->size || append(recording));
}

int remove_recorded(struct recording *recording, struct site site, int flags) {
    if (recording->begun && !recording->size) {
        errno = ENOENT;
        return -1;
    }
    if (recording->begun && recording->moved_in && !flags) {
        char number[KEPT_NAME_SIZE];
        kept_name(number, recording->kept);
        if (!renameat(site.folder, site.name, recording->ledger->kept, number))
            return 0;
        recording->moved_in = false;
        if (!copy_in(recording->ledger, &site, number))
            return NOT_KEPT;
    }
    return unlinkat(site.folder, site.name, flags);
}

static void take_back(struct recording *recording) {
    struct ledger *ledger = recording->ledger;
    if (recording->has_folder)
        ledger->last_folder[0] = '\0';
    if (ledger->length != recording->length && !ftruncate(ledger->journal, recording->length))
        ledger->length = recording->length;
    if (recording->kept) {
        char number[KEPT_NAME_SIZE];
        kept_name(number, recording->kept);
        unlinkat(ledger->kept, number, 0);
        ledger->room += recording->old.st_size;
        /* The link into the store has moved the file's ctime. */
        if (recording->intent == MOVING) {
            recording->size = 0;
            add(recording, ALTERED, &recording->site, &recording->old, 0);
            append(recording);
        }
    }
}

static void add_creation(struct recording *recording, int file) {
    struct stat made;
    if (file >= 0 ? fstat(file, &made) : look(&recording->site, &made))
        return;
    add(recording, MADE, &recording->site, &made, 0);
    if (S_ISREG(made.st_mode))
        remember(recording->ledger, &made);
    if (!append(recording)) {
        take_back(recording);
        recording->ledger->failed = true;
        atomic_store(&recording->ledger->open, 0);
    }
}

void finish_recording(struct recording *recording, bool succeeded, int file) {
    if (!recording->begun)
        return;
    struct ledger *ledger = recording->ledger;
    const struct stat *old = &recording->old;
    uint64_t *slot;
    if (!succeeded)
        take_back(recording);
    else if (recording->intent == CREATING)
        add_creation(recording, file);
    else if (S_ISREG(old->st_mode) && recording->intent != WRITING && old->st_nlink == 1) {
        /* The number may go to someone else's file. */
        if (*(slot = slot_of(ledger, old)))
            *slot = VACATED;
    } else if (recording->kept)
        remember(ledger, old);
    recording->begun = false;
    atomic_store(&ledger->busy, 0);
}
