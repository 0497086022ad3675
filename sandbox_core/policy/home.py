"""A project that holds the home folder, which opens far more than its user may think."""

from .model import Policy
from .patterns import within
from .types import Level


def open_home_warning(policy: Policy) -> str | None:
    files, home = policy.files, policy.home
    if not within(home, policy.project) or not policy.confined or policy.locked:
        return None
    if not (files.allow_write.match(home) or files.allow_read.match(home)):
        return None
    writes = files.allow_write.match(home) and policy.level is not Level.READ
    return (
        f"The project {'is' if policy.project == home else 'holds'} your home folder, so the agent can "
        f"read {'and change ' if writes else ''}all your files, except known secrets and what you deny. "
        "Start in a project's own folder."
    )
