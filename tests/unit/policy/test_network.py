import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.backends.registry import kind_named
from sandbox_core.errors import UsageError
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import FileRules, HostRules
from sandbox_core.policy.network import (
    allowed_loopback_ports,
    connect_covers,
    connect_warning,
    propose_connect,
    shares_host_network,
)
from sandbox_core.policy.network_hosts import connect_request, normal_host, parse_host_entry
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.settings import BackendSettings, ContainerSettings
from sandbox_core.policy.types import Action, Quiet, Request
from sandbox_core.protocol.requests import Explain
from sandbox_core.session import offline
from tests.support.network import PUBLIC, network_policy


def outcome(policy, target, address=None):
    return decide(policy, Request(Action.CONNECT, target, address=address)).outcome


@pytest.mark.parametrize(
    ("entry", "target", "matches"),
    [
        ("example.com", "EXAMPLE.com.:443", True),
        ("Example.COM.", "example.com:80", True),
        ("example.com", "www.example.com:443", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "badexample.com:443", False),
        ("*.example.com", "a.example.com.example.net:443", False),
        ("example.com:443", "example.com:443", True),
        ("example.com:443", "example.com:80", False),
        ("*:22", "example.com:22", True),
        ("*", "[::1]:1", True),
        ("bücher.example", "xn--bcher-kva.example:443", True),
        ("*.xn--bcher-kva.example", "www.BÜCHER.example:443", True),
        ("example.com", "ｅｘａｍｐｌｅ。com:443", True),
        ("fass.example", "faß.example:443", False),
        ("10.0.0.1", "167772161:80", True),
        ("10.0.0.1", "0xa.1:80", True),
        ("10.0.0.1", "012.0.0.01:80", True),
        ("10.0.0.1", "[::ffff:a00:1]:80", True),
        ("2001:DB8:0::1", "[2001:db8::1]:80", True),
        ("[2001:db8::1]:80", "[2001:db8::1]:81", False),
        ("localhost:5432", "127.9.9.9:5432", True),
        ("localhost", "[::1]:80", True),
        ("localhost", "0.0.0.0:80", True),
        ("localhost", "app.localhost:80", True),
        ("localhost", "127.example.com:80", False),
        ("127.0.0.1:80", "localhost:80", True),
        ("127.0.0.1", "127.0.0.2:80", False),
    ],
)
def test_an_entry_matches_alike_in_both_lists(entry, target, matches):
    assert outcome(network_policy([entry]), target) == ("allow" if matches else "ask")
    assert outcome(network_policy(["*"], [entry]), target) == ("deny" if matches else "allow")
    assert connect_covers(network_policy(), entry, Request(Action.CONNECT, target)) == matches


@pytest.mark.parametrize(("mode", "expected"), [("off", "deny"), ("ask", "ask"), ("open", "allow")])
def test_the_mode_decides_only_what_no_list_does(mode, expected):
    policy = network_policy(["a.example.com"], ["b.example.com"], mode)
    assert [outcome(policy, f"{name}.example.com:443") for name in "abc"] == ["allow", "deny", expected]


def test_a_decision_names_its_rule_as_written():
    decision = decide(network_policy(denied=["*.Example.com"]), connect_request("a.example.com"))
    assert (decision.rule, decision.source) == ("*.Example.com", "test")
    assert decision.reason == "a.example.com:443 is denied by *.Example.com in deniedDomains."


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "::1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.64.0.1",
        ),
        *(
            "fe80::1%eth0",
            "fd00::1",
            "fec0::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
            "::a00:1",
        ),
    ],
)
def test_a_private_address_needs_a_rule_of_its_own(address):
    policy = network_policy(["example.com"])
    request = Request(Action.CONNECT, "example.com:8080", address=address)
    assert decide(policy, request).outcome == "ask"
    rule = propose_connect(policy, request).rule
    assert parse_host_entry(rule).port == 8080
    assert connect_covers(policy, rule, request)
    assert not connect_covers(policy, "example.com", request)
    assert decide(network_policy(["example.com", rule]), request).allowed
    assert not decide(network_policy([rule]), request).allowed


def test_a_public_address_needs_no_rule_but_can_be_denied():
    assert outcome(network_policy(["example.com"]), "example.com:443", PUBLIC) == "allow"
    assert outcome(network_policy(["example.com"]), "example.com:443", f"64:ff9b::{PUBLIC}") == "allow"
    assert outcome(network_policy(["example.com"], [PUBLIC]), "example.com:443", PUBLIC) == "deny"


@pytest.mark.parametrize(
    ("target", "rule", "wider"),
    [
        ("a.b.example.com:443", "a.b.example.com", ["a.b.example.com", "*.b.example.com", "*.example.com"]),
        ("example.com:443", "example.com", ["example.com"]),
        ("www.example.co.uk:443", "www.example.co.uk", ["www.example.co.uk", "*.example.co.uk"]),
        ("example.github.io:443", "example.github.io", ["example.github.io"]),
        ("example.s3.amazonaws.com:443", "example.s3.amazonaws.com", ["example.s3.amazonaws.com"]),
        ("localhost:5432", "localhost:5432", ["localhost"]),
        ("127.0.0.1:5432", "127.0.0.1:5432", ["localhost:5432", "localhost"]),
        ("[fd00::1]:80", "[fd00::1]:80", ["fd00::1"]),
        (f"{PUBLIC}:80", PUBLIC, [PUBLIC]),
    ],
)
def test_steps_widen_and_stop_short_of_a_public_suffix(target, rule, wider):
    request = connect_request(target)
    proposal = propose_connect(network_policy(), request)
    assert (proposal.rule, proposal.steps) == (rule, (target, *wider))
    assert all(connect_covers(network_policy(), step, request) for step in proposal.steps)


def test_only_broad_rules_warn():
    broad = ["*", "*.com", "*.co.uk", "*.github.io", "localhost", "/var/run/docker.sock", "/run"]
    narrow = ["example.com", "*.example.com", "localhost:3000", "/run/postgresql", "not a rule"]
    assert [rule for rule in broad + narrow if connect_warning(rule)] == broad


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            " ",
            "a b",
            "a..b",
            ".example.com",
            "ex*.com",
            "*.*",
            "*.10.0.0.1",
            "a:0",
            "a:65536",
            "a:",
            "a:٨٠",
        ),
        *(
            "[::1",
            "[a]:1",
            "1.2.3.4.5",
            "256.1.1.1",
            "08.1",
            "a.1",
            "10.0.0.0/8",
            "a\0b",
            "a" * 64,
            "u@a",
            "a\nb",
        ),
    ],
)
def test_a_bad_entry_is_a_usage_error(text):
    with pytest.raises(UsageError):
        parse_host_entry(text)


def test_a_url_is_a_target_but_not_a_rule():
    assert connect_request("http://me:pw@Example.com/a?b").target == "example.com:80"
    assert connect_request("ssh://git@example.com:2222/x").target == "example.com:2222"
    assert connect_request("::1").target == "[::1]:443"
    with pytest.raises(UsageError, match=r"Write 'example\.com'"):
        parse_host_entry("https://example.com/path")


def test_a_container_is_offline_until_its_network_is_on():
    def docker(network):
        backend = BackendSettings(kind_named("docker"), container=ContainerSettings(network=network))
        return network_policy(["example.com"], mode="open", policy={"backend": backend})

    assert [outcome(docker(on), "example.com:443") for on in (False, True)] == ["deny", "allow"]
    assert not shares_host_network(docker(True))


def test_only_open_with_nothing_denied_shares_the_hosts_network():
    assert shares_host_network(network_policy(mode="open"))
    assert not shares_host_network(network_policy(denied=["example.com"], mode="open"))
    assert not shares_host_network(network_policy(["*"]))


def test_allowed_loopback_ports_leave_out_what_is_denied():
    policy = network_policy(["localhost:1", "127.0.0.1:2", "localhost:3", "example.com:4"], ["[::1]:3"])
    assert allowed_loopback_ports(policy) == {1, 2}


def test_unix_sockets_ask_unless_named():
    policy = network_policy(["*"], mode="open", sockets=["/run/postgresql", "~/x.sock"])
    allowed = ["/run/postgresql/.s.PGSQL.5432", "/home/me/x.sock", "/private/tool/s"]
    others = ["/run/docker.sock", "/run/postgresql/../docker.sock", "@abstract"]
    assert [outcome(policy, path) for path in allowed + others] == ["allow"] * 3 + ["ask", "ask", "deny"]
    assert decide(policy, connect_request("/var/run/nscd/socket")).quiet is Quiet.REFUSED
    request = connect_request("/home/me/y.sock")
    assert propose_connect(policy, request).rule == "~/y.sock"
    assert connect_covers(policy, "~/y.sock", request)
    assert not connect_covers(policy, "*", request)


def test_no_setting_opens_a_sealed_socket():
    files = FileRules(host=HostRules(sealed=RuleSet([PathRule.literal("/run/sandgate", "built-in")])))
    policy = network_policy(sockets=["/"], all_unix_sockets=True, policy={"files": files})
    request = connect_request("/run/sandgate/key/socket")
    assert outcome(policy, "/run/other.sock") == "allow"
    assert decide(policy, request).outcome == "deny"
    assert not connect_covers(policy, "/", request)


host_like = st.text("019afxAF.:[]%*-_ü。", max_size=16) | st.text(max_size=30)


@given(host_like)
def test_any_text_is_rejected_or_has_one_stable_spelling(text):
    try:
        entry = parse_host_entry(text)
    except UsageError:
        return
    assert str(entry).isascii()
    assert parse_host_entry(str(entry)) == entry


@given(host_like)
def test_any_target_gets_a_decision_and_a_proposal_that_covers_it(text):
    policy, request = network_policy(), Request(Action.CONNECT, text + ":443")
    if decide(policy, request).outcome != "deny":
        assert connect_covers(policy, propose_connect(policy, request).rule, request)


number = st.builds(
    str.format, st.sampled_from(["{}", "0{:o}", "0x{:X}"]), st.integers(0, 300) | st.integers(0, 2**32 - 1)
)


@given(st.lists(number, min_size=1, max_size=4).map(".".join))
def test_numeric_hosts_mean_what_they_mean_to_the_c_library(text):
    try:
        expected = socket.inet_ntoa(socket.inet_aton(text))
    except OSError:
        with pytest.raises(UsageError):
            normal_host(text)
    else:
        assert normal_host(text) == ("127.0.0.1" if expected == "0.0.0.0" else expected)


@pytest.mark.parametrize("target", ["example.com:443", "localhost:5432", "/srv/db.sock"])
def test_no_rule_is_suggested_where_a_container_could_not_use_it(world, target):
    flags = ["--backend", "docker"]
    asked = Explain(action="connect", target=target)
    refused = offline.check(world.locations, flags, asked)
    assert (refused.decision, refused.proposal) == ("deny", None)
    online = offline.check(world.locations, [*flags, "--sandbox-network"], asked)
    assert bool(online.proposal) is not target.startswith("/")
