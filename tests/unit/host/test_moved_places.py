import pytest

from sandbox_core.host.survey import survey


@pytest.mark.parametrize(
    ("variable", "below"),
    [
        ("CARGO_HOME", "/credentials.toml"),
        ("GNUPGHOME", "/private-keys-v1.d/a.key"),
        ("XDG_CONFIG_HOME", "/gh/hosts.yml"),
        ("XDG_CACHE_HOME", "/huggingface/token"),
        ("AWS_SHARED_CREDENTIALS_FILE", ""),
        ("AWS_CONFIG_FILE", ""),
        ("GOOGLE_APPLICATION_CREDENTIALS", ""),
        ("DOCKER_CONFIG", "/config.json"),
        ("NPM_CONFIG_USERCONFIG", ""),
        ("GH_CONFIG_DIR", "/hosts.yml"),
        ("CODEX_HOME", "/auth.json"),
        ("CLAUDE_CONFIG_DIR", "/.credentials.json"),
        ("CLAUDE_CONFIG_DIR", "/.claude.json"),
        ("GEMINI_CLI_HOME", "/.gemini/oauth_creds.json"),
        ("HISTFILE", ""),
        ("ZDOTDIR", "/.zsh_history"),
        ("MYSQL_HOME", "/my.cnf"),
    ],
)
@pytest.mark.parametrize("spelling", ["{home}/moved", "~/moved/", "../../moved"])
def test_a_secret_is_one_wherever_its_variable_puts_it(world, variable, below, spelling):
    world.env[variable] = spelling.format(home=world.home)
    secrets = survey(world.locations, {}).secrets
    assert secrets.match(f"{world.home}/moved{below}")
    assert not secrets.match(f"{world.home}/moved-not")


def test_each_file_of_a_list_is_secret(world):
    world.env["KUBECONFIG"] = f"{world.outside}/a::{world.outside}/b"
    secrets = survey(world.locations, {}).secrets
    assert [bool(secrets.match(f"{world.outside}/{name}")) for name in "abc"] == [True, True, False]


@pytest.mark.parametrize("value", ["", ".", "~", "/", "/dev/null"])
def test_a_variable_cannot_close_the_project_or_the_home_folder(world, value):
    world.env.update(GNUPGHOME=value, HISTFILE=value)
    secrets = survey(world.locations, {}).secrets
    assert not any(map(secrets.match, (f"{world.project}/a", f"{world.home}/a", "/dev/null")))


def test_the_rest_of_a_tools_folder_is_no_secret(world):
    world.env["CARGO_HOME"] = str(world.outside)
    assert not survey(world.locations, {}).secrets.match(f"{world.outside}/registry/a")


@pytest.mark.parametrize(
    "name", ["Application Support/Google/Chrome", "Application Support/Firefox", "Safari", "HTTPStorages"]
)
def test_browser_profiles_of_macos_are_secret(world, name):
    assert survey(world.locations, {}).secrets.match(f"{world.home}/Library/{name}/Default/Cookies")


@pytest.mark.parametrize(
    ("variable", "name"), [("ZDOTDIR", ".zshrc"), ("CLAUDE_CONFIG_DIR", "settings.json")]
)
def test_start_up_files_are_protected_where_they_were_moved(world, variable, name):
    world.env[variable] = str(world.outside)
    protected = survey(world.locations, {}).protected
    assert protected.match(f"{world.outside}/{name}")
    assert not protected.match(f"{world.outside}/notes")
