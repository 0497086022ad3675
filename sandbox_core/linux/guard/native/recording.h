/* Recording for undo, on the fast path. It writes the records that `changes/recorder.py` would, and
 * leaves all that is out of the ordinary to that: the first change, a file that cannot be kept. */
#pragma once
#include "guard.h"

#include <sys/stat.h>

#define NOT_KEPT (-2)

/* These two are mirrored in `changes/ledger.py`. */
struct area {
    const char *prefix;
    int32_t size, recorded;
};

struct ledger {
    _Atomic int32_t open, busy;
    int32_t failed, journal, kept;
    int64_t length, longest, room, largest, last_kept;
    uint64_t *slots, capacity, used;
    const struct area *scope;
    char last_folder[PATH_MAX];
};

/* `name` in the open `folder`, whose path is `above`. With no `name`, `above` is the whole path. */
struct site {
    int folder;
    const char *above, *name;
};

enum intent { CREATING, WRITING, ALTERING, LINKING, MOVING, REMOVING };

/* One call's. It starts with `ledger` set, to NULL if nothing is recorded, and `begun` false. */
struct recording {
    struct ledger *ledger;
    bool begun, has_folder, moved_in;
    enum intent intent;
    struct site site;
    /* The journal's length before the call. */
    int64_t length;
    /* The file that the call overwrites or removes, and its number in the store. */
    struct stat old;
    uint32_t kept;
    size_t size;
    /* A move has two folders, the name that it replaces and its two ends. One may be a symlink. */
    char records[7 * PATH_MAX];
};

/* Before the call. False hands it to Python. `source` is for LINKING and MOVING. */
bool record(struct recording *recording, enum intent intent, struct site site, const struct site *source);
/* In place of unlinkat(), after `record()`. NOT_KEPT hands the call to Python. */
int remove_recorded(struct recording *recording, struct site site, int flags);
/* After every call. `file` is what it opened, or -1. */
void finish_recording(struct recording *recording, bool succeeded, int file);
