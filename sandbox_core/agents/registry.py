"""The agents by name."""

from importlib import import_module

from . import NAMES
from .base import Agent


def agent_named(name: str) -> Agent:
    agent: Agent = import_module(f".{name}.agent", __package__).AGENT
    return agent


def all_agents() -> list[Agent]:
    return [agent_named(name) for name in NAMES]
