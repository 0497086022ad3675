/* Starting a command without copying the interpreter, which a fork does only to throw the copy away.
 *
 * The child borrows init's memory until it runs its program. Unlike with vfork, init goes on meanwhile:
 * the child's chdir or execve may be held at a prompt, and a signal must still reach it. So the child
 * calls nothing in libc, whose errno is init's, and writes nothing but its stack and `failed`.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

struct limit {
    uint64_t kind, soft, hard;
};

/* Each list of strings ends with NULL. All of it must last until the child has run its program or exited. */
struct start {
    const char **programs, **argv, **env;
    const char *cwd;
    const struct limit *limits;
    int limit_count, unannounced, umask, streams[3];
    volatile int failed;
};

static long call(long number, long a, long b, long c, long d) {
#if defined(__x86_64__)
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
#error "Commands start with a fork on this processor."
#endif
}

/* The guard traps chdir only to tell the mounts, and they need no word of a folder that is bound already. */
static long enter(const struct start *start) {
    if (!start->unannounced)
        return call(SYS_chdir, (long)start->cwd, 0, 0, 0);
    long folder = call(SYS_openat, AT_FDCWD, (long)start->cwd, O_PATH | O_DIRECTORY | O_CLOEXEC, 0);
    return folder < 0 ? folder : call(SYS_fchdir, folder, 0, 0, 0);
}

/* The steps of `child.become()`. It returns only if one of them failed. */
static void become(const struct start *start) {
    if (call(SYS_setsid, 0, 0, 0, 0) < 0)
        return;
    for (int number = 0; number < 3; number++)
        if (call(SYS_dup3, start->streams[number], number, 0, 0) < 0)
            return;
    call(SYS_umask, start->umask, 0, 0, 0);
    for (int index = 0; index < start->limit_count; index++) {
        const struct limit *limit = &start->limits[index];
        if (call(SYS_prlimit64, 0, (long)limit->kind, (long)&limit->soft, 0) < 0)
            return;
    }
    if (enter(start) < 0)
        return;
    for (const char **program = start->programs; *program; program++)
        if (call(SYS_execve, (long)*program, (long)start->argv, (long)start->env, 0) == -ENOEXEC)
            return;
}

static int child(void *argument) {
    struct start *start = argument;
    become(start);
    start->failed = 1;
    return 125;
}

/* The child's pid, or -1. There is one stack, so one child at a time. */
__attribute__((visibility("default"))) int sandgate_spawn(struct start *start);

int sandgate_spawn(struct start *start) {
    /* With room for the frame of init's SIGCHLD handler, should someone send the child that signal. */
    static _Alignas(16) char stack[128 * 1024];
    return clone(child, stack + sizeof stack, CLONE_VM | SIGCHLD, start);
}
