/* The guard's native fast path. It decides nothing: it makes a call only where Python has said that
 * every ordinary name is allowed, and hands all else back untouched. `library.py` mirrors these types. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <limits.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))
#define REMEMBERED_CALLERS 16

struct strings {
    const char *const *items;
    size_t count;
};

/* What makes a name other than ordinary. All is case-folded, and the first three are sorted. */
struct rules {
    struct strings names;
    struct strings anchors;
    struct strings passages;
    /* Pairs: a glob can match only a path that starts with the first, which is never empty, and holds
     * the second from the first's last character on. */
    struct strings globs;
};

/* A cleared folder as the command names it, as the host does, and the host's name case-folded. */
struct root {
    const char *inside, *host, *folded;
};

struct clearance {
    const struct rules *rules;
    const struct root *roots;
    size_t count;
    /* It is void once the group's epoch has moved on. */
    uint64_t epoch;
};

struct group {
    /* Shared from resolving a path until the call is made. A rename has it alone. */
    pthread_rwlock_t lock;
    _Atomic uint64_t epoch;
};

struct caller {
    pid_t thread;
    /* Its folder in /proc, its status there, and its pidfd. -1 until needed. */
    int folder, status, handle;
};

struct guard {
    int listener, wakeup;
    struct group *group;
    const struct clearance *clearance;
    /* NULL while nothing is recorded for undo. */
    struct ledger *ledger;
    struct seccomp_notif call;
    struct caller callers[REMEMBERED_CALLERS];
    unsigned next_caller;
    /* See `LOSES_ANSWERS` in `listener.py`. */
    bool loses_answers;
    /* In answering the latest call. The caller has been woken once, so only a kill ends its wait. */
    bool gave_descriptor;
    /* How many it may run on, and /proc/loadavg. */
    int cores, load;
};

/* clearance.c */
EXPORTED bool sandgate_on_host(const struct clearance *clearance, const char *path, char host[PATH_MAX]);

/* callers.c. Each fails without side effects, and the call then goes to Python. */
void forget_callers(struct guard *guard);
bool read_memory(const struct guard *guard, uint64_t address, void *buffer, size_t size);
bool read_string(const struct guard *guard, uint64_t address, char text[PATH_MAX]);
bool absolute_path(struct guard *guard, int start, uint64_t address, char path[PATH_MAX]);
bool read_umask(struct guard *guard, mode_t *mask);
bool is_program(struct guard *guard, const char *name);
int borrow(struct guard *guard, int descriptor);

/* calls.c. False if the call is still unanswered, and nothing was changed. */
bool try_answer(struct guard *guard);
