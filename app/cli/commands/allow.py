"""`sandgate allow`."""

from ..grants import change_grant


def main(args: list[str]) -> int:
    return change_grant("allow", "grant", args)
