"""One declaration is all that a setting needs, and one with no trust rule fails closed."""

from dataclasses import replace

import pytest
from pydantic import Field

from sandbox_core.config.flags import Options
from sandbox_core.config.load import sources
from sandbox_core.config.schema.declaration import Kind, describe, setting
from sandbox_core.config.schema.fields import Section, Texts
from sandbox_core.config.schema.models import SETTINGS, SandboxFile
from sandbox_core.config.schema.trust_rules import Allows, Narrows, off_is_safer
from sandbox_core.policy.model import Policy
from sandbox_core.policy.types import Entry


class Extras(Section):
    careless: bool = True
    careless_list: Texts = Field([])
    camera: bool = setting(False, "Camera", "Let commands film.", off_is_safer("lets commands film you"))
    devices: Texts = setting(["null"], "Devices", "Those that may be opened.", Allows("Open {}"))
    never_open: Texts = setting([], "Never open", "Those that may not.", Narrows())


class Later(SandboxFile):
    extras: Extras = Field(default_factory=Extras)


@pytest.fixture
def later(configs, monkeypatch):
    """The config of a release that has declared `Extras`, and changed nothing else."""
    monkeypatch.setattr(sources, "SandboxFile", Later)
    for key, declared in describe(Extras, "").leaves(("extras",)):
        monkeypatch.setitem(SETTINGS, key, declared)
    return configs


def test_a_setting_cannot_be_declared_without_a_trust_rule():
    with pytest.raises(TypeError, match="trust"):
        setting(False, "Camera", "Let commands film.")


@pytest.mark.parametrize("inherited", [True, False])
def test_any_change_to_a_plain_field_waits(later, inherited):
    later.put("global", {"extras": {"careless": inherited}})
    later.put("project", {"extras": {"careless": not inherited, "carelessList": ["a"]}})
    assert len(later.waiting()) == 2
    merged = later.store().merged(Options())
    assert merged.scalars["extras", "careless"] is inherited
    assert merged.entries(("extras", "carelessList")) == ()


def test_merging_and_trust_follow_from_the_declaration(later):
    assert later.store().merged(Options()).entries(("extras", "devices")) == (Entry("null", "default"),)
    later.put("project", {"extras": {"camera": True, "devices": ["null", "kvm"], "neverOpen": ["mem"]}})
    assert later.waiting() == [
        "Set extras.camera to true, which lets commands film you",
        'Open "kvm" (extras.devices)',
    ]
    later.put("global", {"extras": {"camera": True}})
    later.put("project", {"extras": {"camera": False}})
    assert later.waiting() == []


def test_only_a_list_that_allows_has_entries_by_default():
    """A project's list replaces the default at once, which must never take a restriction away."""
    filled = [each for each in SETTINGS.values() if each.kind is Kind.LIST and each.default]
    assert {type(each.declared.trust) for each in filled} == {Allows}


def test_a_flag_gives_one_value_and_is_a_switch_only_for_a_switch():
    for key, each in SETTINGS.items():
        if flag := each.declared.flag:
            assert each.kind not in (Kind.LIST, Kind.MAP), key
            assert bool(flag.metavar) is (each.kind is not Kind.SWITCH), key


def test_a_policy_made_in_code_has_the_declared_defaults(configs):
    loaded = configs.policy()
    bare = Policy(loaded.project, loaded.home, loaded.private_temp, loaded.files)
    assert (vars(loaded.network), vars(loaded.tools)) == (vars(bare.network), vars(bare.tools))
    assert vars(replace(loaded, network=bare.network, tools=bare.tools)) == vars(bare)
