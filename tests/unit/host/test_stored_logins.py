import pytest

from sandbox_core.host.settings_formats import parse
from sandbox_core.host.stored_logins import netrc_logins, npm_logins


def values(logins):
    return [(login.place, *(part.value for part in login.parts)) for login in logins]


def test_a_netrc_as_people_write_it():
    text = (
        "# machine old.example.com login a password b\r\n"
        'machine Example.COM\r\n\tlogin me\r\n\tpassword "two \\"words"\r\n'
        "macdef init\nmachine macro.example.com login a password b\n\n"
        "machine b.example.com login machine account x password #hash\n"
        "default login anyone password anywhere\n"
    )
    assert values(netrc_logins(text)) == [
        ("example.com", "me", 'two "words'),
        ("b.example.com", "machine", "#hash"),
    ]


@pytest.mark.parametrize("written", ["=dummy", ' = "dummy"', "=dummy ; mine", "='dummy'\r"])
def test_an_npmrc_as_people_write_it(written):
    text = f";//old.example.com/:_authToken=old\n//example.com:8443/npm/:_authToken{written}\nfund=false\n"
    (login,) = npm_logins(text)
    assert values([login]) == [("example.com:8443", "dummy")]
    copy = parse(text, "npmrc", stand_ins=True)
    assert copy.text == f"fund=false\n//example.com:8443/npm/:_authToken={login.parts[0].placeholder}\n"
    assert parse(text, "npmrc").text == "fund=false\n"


def test_a_variable_that_commands_have_stays_a_variable():
    text = "//example.com/:_authToken=${NPM_TOKEN}\n"
    assert parse(text, "npmrc", lambda name: name == "NPM_TOKEN", stand_ins=True).text == text
