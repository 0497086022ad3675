"""`sandgate allow`."""

from sandbox_core.protocol.requests import GrantRule

from ..grants import change_grant


def main(args: list[str]) -> int:
    return change_grant("allow", GrantRule, args)
