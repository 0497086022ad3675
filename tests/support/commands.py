"""Policies for command and tool decisions, which need no files."""

import shlex

from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import FileRules
from sandbox_core.policy.model import Policy, Prefix
from sandbox_core.policy.types import Action, Approval, Request


def bare_policy(plain=(), escalated=(), approval=Approval.UNTRUSTED, **fields):
    prefixes = [Prefix(tuple(shlex.split(rule)), "test") for rule in plain]
    prefixes += [Prefix(tuple(shlex.split(rule)), "test", escalated=True) for rule in escalated]
    places = ("/home/u/project", "/home/u", "/tmp/private")
    return Policy(*places, FileRules(), approval=approval, prefixes=tuple(prefixes), **fields)


def command(line, escalated=False):
    return Request(Action.COMMAND, line, escalated=escalated)


def outcome(policy, line, escalated=False):
    return decide(policy, command(line, escalated)).outcome
