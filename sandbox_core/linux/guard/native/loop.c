/* What Python calls: the loop that takes trapped calls, and the lock that a session's guards share. */
#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* Python looks at the policy and at its held calls at least this often while calls come in. */
#define LEASE_MICROSECONDS 10000
/* Time enough to write a small file and ask for the next. */
#define LINGER_MICROSECONDS 50

enum outcome { IDLE, FOR_PYTHON, WOKEN, HUNG_UP };

EXPORTED size_t sandgate_group_size(void) { return sizeof(struct group); }

EXPORTED void sandgate_group_init(struct group *group) {
    pthread_rwlockattr_t kind;
    pthread_rwlockattr_init(&kind);
#ifdef __GLIBC__ /* Otherwise busy guards could keep a rename waiting for ever. */
    pthread_rwlockattr_setkind_np(&kind, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&group->lock, &kind);
    atomic_init(&group->epoch, 0);
}

EXPORTED void sandgate_group_lock(struct group *group, bool alone) {
    if ((alone ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&group->lock))
        abort();
}

EXPORTED void sandgate_group_unlock(struct group *group) { pthread_rwlock_unlock(&group->lock); }

EXPORTED uint64_t sandgate_group_epoch(struct group *group, uint64_t step) {
    return atomic_fetch_add(&group->epoch, step) + step;
}

EXPORTED struct guard *sandgate_guard_new(int listener, int wakeup, struct group *group, bool loses_answers) {
    struct guard *guard = calloc(1, sizeof *guard);
    if (guard) {
        *guard = (struct guard){
            .listener = listener, .wakeup = wakeup, .group = group, .loses_answers = loses_answers};
        forget_callers(guard);
        cpu_set_t allowed;
        guard->cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
        guard->load = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    }
    return guard;
}

EXPORTED void sandgate_guard_free(struct guard *guard) {
    forget_callers(guard);
    if (guard->load >= 0)
        close(guard->load);
    free(guard);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Whether every thread that wants a core has one, ours and the caller's included. */
static bool has_own_core(const struct guard *guard) {
    char text[80] = "";
    int running;
    return guard->cores > 1 && pread(guard->load, text, sizeof text - 1, 0) > 0 &&
           sscanf(text, "%*s %*s %*s %d", &running) == 1 && running <= guard->cores;
}

/* The kernel wakes the taker of a descriptor on another core, and a guard that slept would be moved
 * there by the next call. Staying awake keeps both where their caches are, which saves a fifth. */
static void linger(const struct guard *guard, struct pollfd sources[2]) {
    int64_t end = now() + LINGER_MICROSECONDS;
    if (has_own_core(guard))
        while (!poll(sources, 2, 0) && now() < end)
            sched_yield();
}

/* Answer calls until one needs Python, which gets it in `call`. `timeout` is that of poll().
 * The result is an `outcome`, or minus an error number. */
EXPORTED int sandgate_serve(struct guard *guard, const struct clearance *clearance, int timeout, void *call) {
    struct pollfd sources[] = {{.fd = guard->listener, .events = POLLIN},
                               {.fd = guard->wakeup, .events = POLLIN}};
    int64_t lease_end = now() + LEASE_MICROSECONDS;
    guard->clearance = clearance;
    for (;;) {
        if (poll(sources, 2, timeout) <= 0)
            return IDLE;
        if (sources[1].revents)
            return WOKEN;
        if (!(sources[0].revents & POLLIN))
            return sources[0].revents & POLLHUP ? HUNG_UP : IDLE;
        if (clearance && now() > lease_end)
            return IDLE;
        memset(&guard->call, 0, sizeof guard->call);
        if (ioctl(guard->listener, SECCOMP_IOCTL_NOTIF_RECV, &guard->call))
            return errno == ENOENT || errno == EINTR ? IDLE : -errno;
        if (!clearance || !try_answer(guard)) {
            memcpy(call, &guard->call, sizeof guard->call);
            return FOR_PYTHON;
        }
        if (guard->gave_descriptor)
            linger(guard, sources);
    }
}
