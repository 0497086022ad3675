import json
import re

import pytest
from pydantic import ValidationError

from sandbox_core.agents.registry import all_agents
from sandbox_core.errors import ConfigError, PromptClosedError, SandgateError, UsageError
from sandbox_core.protocol import events, requests, wire
from sandbox_core.protocol.replies import Live, Problem, RunResult
from sandbox_core.session.server.call import Call, Operations
from sandbox_core.session.server.catalog import Catalog
from tests.support.world import REPOSITORY

OPERATIONS = Catalog(list)

MANUAL = (REPOSITORY / "docs" / "protocol.md").read_text()


def table(heading):
    """Each name in a table's first column, with the rest of its row."""
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|", 2)[1:] for line in section.splitlines() if line.startswith("| `")][1:]
    return {name: rest for names, rest in rows for name in re.findall(r"`(\w+)`", names)}


def test_a_misspelt_field_is_an_error_where_the_request_is_made():
    with pytest.raises(ValidationError, match="timout"):
        requests.Run(shell="true", timout=3)


def test_a_field_of_a_later_release_is_left_out_of_a_clients_request():
    assert requests.Run.from_wire({"shell": "true", "niceness": 3}) == requests.Run(shell="true")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shell": "true", "timeout": -1}, "run: timeout: Input should be greater than or equal to 0."),
        ({}, "run: Value error, give either argv or shell."),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(UsageError) as raised:
        requests.Run.from_wire(fields)
    assert raised.value.message == message


def test_a_request_goes_out_as_version_1_spelt_it():
    asked = requests.GrantRule(action="read", rule="/caf\udce9", scope="session")
    assert json.loads(wire.encode(asked.to_wire())) == {
        "action": "read",
        "rule": "/caf\udce9",
        "scope": "session",
    }
    assert asked.read_reply({"message": "Allowed.", "from_a_later_release": 1}).message == "Allowed."


def test_a_handler_must_give_the_reply_of_its_request():
    def wrong(call: Call, asked: requests.Run) -> Live: ...

    with pytest.raises(TypeError, match=RunResult.__name__):
        Operations().handler()(wrong)


def test_the_manual_has_every_operation_field_and_event():
    documented = table("Operations")
    assert documented.keys() == OPERATIONS.keys()
    for name, operation in OPERATIONS.items():
        assert [
            field for field in operation.request_type.model_fields if f"`{field}`" not in documented[name]
        ] == []
    assert table("Events").keys() == {event.name for event in events.Event.__subclasses__()}


def test_no_agent_takes_over_an_operation_of_the_session():
    # Several agents may share one table.
    tables = {id(table): table for table in (OPERATIONS, *(agent.operations() for agent in all_agents()))}
    names = [name for table in tables.values() for name in table]
    assert len(set(names)) == len(names) > len(OPERATIONS)


def test_an_event_of_a_later_release_is_passed_over():
    assert events.read_event({"event": "prompt_closed", "prompt": "7"}) == events.PromptClosed(prompt="7")
    assert events.read_event({"event": "teleported"}) is None


@pytest.mark.parametrize(
    ("error", "kind"),
    [(PromptClosedError("Gone."), "usage"), (UsageError("No."), "usage"), (ConfigError("Bad."), "config")],
)
def test_an_error_keeps_its_type_across_the_socket_and_its_kind_for_older_clients(error, kind):
    sent = Problem.of(error).model_dump(exclude_none=True)
    with pytest.raises(SandgateError) as raised:
        wire.result_of({"error": sent})
    assert (type(raised.value), raised.value.message, sent["kind"]) == (type(error), error.message, kind)
