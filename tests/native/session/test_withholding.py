"""Nothing is dropped in silence, and what programs only probe makes no noise."""

import pytest

from tests.support.answering import Answerer

pytestmark = pytest.mark.native

DATABASE = {"DATABASE_URL": "postgres://me:dummy@db.example.com/app"}


def test_a_failure_names_the_withheld_variables_and_never_their_values(world):
    world.configure(passEnv=["NPM_TOKEN"])
    env = {**DATABASE, "API_KEY": "dummy", "NPM_TOKEN": "dummy"}
    said = world.shell('test -n "$DATABASE_URL"', env=env).stderr
    assert "credentials: DATABASE_URL, API_KEY." in said
    assert '"passEnv" in ~/.pi/agent/sandbox.json' in said
    assert "dummy" not in said
    assert world.shell("true", env=env).stderr == ""
    assert world.shell("false", "--sandbox", "yolo", env=env).stderr.count("DATABASE_URL") == 0


def test_a_failure_names_the_settings_that_lost_credentials_and_its_remedy_works(world):
    world.write(world.home / ".npmrc", "_authToken=dummy\n")
    assert world.shell("cat ~/.npmrc").stderr == world.shell("false").stderr == ""
    said = world.shell("grep Token ~/.npmrc").stderr
    assert "~/.npmrc was applied without its credentials" in said
    assert "sandgate allow read '~/.npmrc' --scope project" in said
    world.sandgate("allow", "read", "~/.npmrc", "--scope", "project")
    assert world.shell("cat ~/.npmrc").stdout == "_authToken=dummy\n"


def test_a_copy_is_never_saved_over_the_credentials(world):
    file = world.write(world.home / ".npmrc", "_authToken=dummy\n")
    script = 'old=$(cat ~/.npmrc); printf "%s\\nfund=false\\n" "$old" >~/.npmrc'
    said = world.shell(script).stderr
    assert "saving that would lose them" in said
    assert "sandgate allow write '~/.npmrc'" in said
    world.sandgate("allow", "write", "~/.npmrc", "--scope", "project")
    assert (world.shell(script).returncode, file.read_text()) == (0, "_authToken=dummy\nfund=false\n")


def test_settings_that_are_withheld_whole_are_named_even_after_a_success(world):
    world.write(world.home / ".cargo/config.toml", 'token = "dummy')
    result = world.shell("cat ~/.cargo/config.toml")
    assert (result.returncode, result.stdout) == (0, "")
    assert "~/.cargo/config.toml was not applied: it is not valid TOML." in result.stderr


def test_without_a_gate_a_tool_is_sent_to_a_copy_or_the_footer_says_why_not(world):
    world.configure(backend="landlock")
    world.write(world.home / ".npmrc", "save-exact=true\n_authToken=dummy\n")
    world.write(world.home / ".m2/settings.xml", "<settings><password>dummy</password></settings>")
    result = world.shell('cat "$NPM_CONFIG_USERCONFIG" || mvn compile')
    assert result.stdout == "save-exact=true\n"
    assert "~/.m2/settings.xml was not applied" in result.stderr


def test_probes_of_the_system_neither_ask_nor_show_among_the_refusals(world):
    script = """
        cp -a /etc/passwd copy; ls -lZ; dpkg -l; apt-cache policy bash; ip address; top -bn1; curl -V
        mkdir -p $XDG_RUNTIME_DIR/dconf ~/.cache/fontconfig; ls /etc/gss/mech.d /etc/dconf /etc/selinux
        false
    """
    with Answerer(world, lambda _: "abort") as user:
        assert "[sandgate]" not in world.shell(script).stderr
        assert user.take() == []


@pytest.mark.parametrize("path", ["/etc/shadow", "/etc/shadow-", "/etc/apt/auth.conf", "/etc/ssl/private/a"])
def test_secrets_of_the_system_stay_closed_even_in_an_open_etc(world, path):
    world.configure(filesystem={"allowRead": [".", "/etc"]})
    assert "It is a secret" in world.sandgate("check", "read", path).stdout
    assert world.shell(f"cat {path}").stdout == ""


def test_headless_chromium_runs_on_a_private_profile(world):
    cookies = world.write(world.home / ".config/chromium/Default/Cookies", "dummy")
    world.write("page.html", "<p>hello</p>")
    offline = "--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND'"
    with Answerer(world, lambda _: "abort") as user:
        result = world.shell(f"chromium --headless --no-sandbox {offline} --dump-dom file://$PWD/page.html")
        assert user.take() == []
    assert "<p>hello</p>" in result.stdout
    assert [path for path in (world.home / ".config").rglob("*") if path.is_file()] == [cookies]
