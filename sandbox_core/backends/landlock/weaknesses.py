"""What the Landlock backend lacks beside bubblewrap, for the status."""

from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.patterns import as_entry
from .reads import plan_reads

_ALWAYS = (
    "Reads are not held: one outside the policy fails, and is asked about afterwards. "
    "A change to what may be read applies from the next command.",
    "Denied paths, and files that tools only probe, give “Permission denied” instead of looking absent. "
    "Their existence, size and times are visible.",
    "Commands can see your other processes and their command lines, and share POSIX message queues with "
    "them. They cannot signal or trace them, or read their environment.",
    "A command can signal an earlier one's jobs, but `lsof` and `ss -p` do not name them. Commands share "
    "/dev/shm and their System V objects even if their access differs.",
    "Files that commands make in /dev/shm work as semaphores and shared memory, but cannot be listed "
    "or opened read-only.",
)
_MAX_NAMED = 3


def describe_weaknesses(policy: Policy, *, borrows: bool) -> list[str]:
    def named(paths: list[str]) -> str:
        shown = [as_entry(path, project=policy.project, home=policy.home) for path in sorted(paths)]
        more = f" and {len(shown) - _MAX_NAMED} more" if len(shown) > _MAX_NAMED else ""
        return ", ".join(shown[:_MAX_NAMED]) + more

    sentences, plan = list(_ALWAYS), plan_reads(policy)
    if not shares_host_network(policy):
        sentences.append(
            "Commands share the host's loopback: any local program can reach their servers, "
            "whatever allowLocalBinding says, and UDP does not work even between them. "
            "Revoking a port of the host's does not cut connections that were made without the proxy."
        )
    if not borrows:
        sentences.append("This machine blocks pidfd_getfd, so commands cannot make datagram sockets.")
    if plan.split:
        sentences.append(
            f"Something is hidden inside {named(plan.split)}. The names below can still be listed, and an "
            "entry made directly in there is readable only from the next command."
        )
    if plan.exposed:
        sentences.append(
            f"Commands can read the session records, or the files kept for undo, in "
            f"{named(plan.exposed)}, which is in a writable folder. "
            "They cannot change them or reach a session's socket."
        )
    globs = [rule.text for rule in (*policy.files.allow_read, *policy.files.allow_write) if rule.pieces]
    if globs:
        sentences.append(
            f"{', '.join(globs)} allows reading only the matches that exist when a command starts."
        )
    return sentences
