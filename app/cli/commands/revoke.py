"""`sandgate revoke`."""

from sandbox_core.protocol.requests import RevokeRule

from ..grants import change_grant


def main(args: list[str]) -> int:
    return change_grant("revoke", RevokeRule, args)
