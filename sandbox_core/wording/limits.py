"""What is said of a command that went over a limit."""

from ..policy.limits import Resource
from ..policy.model import Policy
from ..policy.patterns import as_entry
from ..policy.text import shortened, visible

_SHOWN_LENGTH = 80


def stopped(policy: Policy, exceeded: Resource | None, job: str | None = None) -> str:
    """`job` is the line of an earlier command, if what was stopped had stayed in the background."""
    what = f"the background job of `{shortened(job, _SHOWN_LENGTH)}`" if job else "the command"
    if exceeded is None:
        return visible(f"Stopped {what}: its limits could not be checked. Run it again.")
    if exceeded is Resource.MEMORY:
        excess = f"it used more than {policy.limits.memory} of memory, with its children"
    else:
        excess = f"it went over {policy.limits.processes} processes, counting threads"
    place = policy.source_of(f"limits.{exceeded}")
    if place.startswith("/"):
        place = as_entry(place, project=policy.project, home=policy.home)
    return visible(f"Stopped {what}: {excess}. Only the user can raise limits.{exceeded}, in {place}.")
