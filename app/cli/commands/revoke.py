"""`sandgate revoke`."""

from ..grants import change_grant


def main(args: list[str]) -> int:
    return change_grant("revoke", "revoke", args)
