"""The package managers: how to know one, where it keeps its downloads, and where it names its registry.

A place is a list of alternatives, of which the first that is set counts. `$NAME` is a variable, `@key` a
value in the tool's settings, and `%cache` and `%data` are the system's folders for those.
"""

from dataclasses import dataclass

_PYTHON = r"(?:(?:python|pypy)\S* (?:-\S+ )*)?"
_NODE = r"(?:node(?:js)? (?:-\S+ )*)?(?:corepack )?"


@dataclass(frozen=True)
class Toolchain:
    name: str
    # Matches the start of its command line, in which each word is cut to what follows its last slash.
    program: str
    # The subcommands that fill its caches. None if any may.
    installing: str | None
    # Never a folder of programs, nor one that holds its settings.
    caches: tuple[str, ...]
    # The user's files, the strongest first.
    settings: str
    project_settings: str
    # As a place. `--flag` is an option on its command line.
    registry: str
    # A line of shell that makes it look a package up, writing only in the current folder. $0 is its program.
    look_up: str
    # Other tools' caches, in which it looks for a copy before it downloads.
    borrows: tuple[str, ...] = ()


_NPM_VERBS = "install i ci add update up upgrade exec x dlx create init view info outdated audit fetch dedupe"
_NPM_REGISTRY = "--registry $npm_config_registry $NPM_CONFIG_REGISTRY"

TOOLCHAINS = (
    Toolchain(
        "pip",
        _PYTHON + r"(?:pip[\d.]*|__pip-runner__\.py)",
        "install download wheel lock index",
        ("$PIP_CACHE_DIR @cache-dir %cache/pip",),
        "$PIP_CONFIG_FILE ~/.config/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf /etc/xdg/pip/pip.conf",
        "",
        "--index-url -i $PIP_INDEX_URL @index-url @index_url",
        '"$0" -m pip download --no-cache-dir example',
    ),
    Toolchain(
        "uv",
        "uvx?",
        "sync add remove lock run install compile build venv upgrade",
        ("$UV_CACHE_DIR @cache-dir $XDG_CACHE_HOME/uv ~/.cache/uv",),
        "$UV_CONFIG_FILE ~/.config/uv/uv.toml /etc/uv/uv.toml",
        "uv.toml pyproject.toml",
        "--index --default-index --index-url -i $UV_INDEX $UV_DEFAULT_INDEX $UV_INDEX_URL "
        "@tool.uv.index.url @tool.uv.index-url @index.url @index-url @pip.index-url",
        "echo example | uv pip compile --cache-dir cache -",
    ),
    Toolchain(
        "npm",
        _NODE + r"np[mx](?:-cli\.js)?",
        _NPM_VERBS,
        ("$npm_config_cache $NPM_CONFIG_CACHE @cache ~/.npm",),
        "$npm_config_userconfig $NPM_CONFIG_USERCONFIG ~/.npmrc /etc/npmrc",
        ".npmrc",
        f"{_NPM_REGISTRY} @registry",
        "npm view --cache cache example",
    ),
    Toolchain(
        "pnpm",
        _NODE + r"pnp[mx](?:\.[cm]?js)?",
        _NPM_VERBS,
        (
            "$pnpm_config_store_dir $npm_config_store_dir @store-dir @storeDir "
            "$PNPM_HOME/store %data/pnpm/store",
            "$pnpm_config_cache_dir $npm_config_cache_dir @cache-dir @cacheDir %cache/pnpm",
            # Where it tries a hard link. If that fails, it starts another store.
            "$PNPM_HOME/_tmp_* %data/pnpm/_tmp_*",
        ),
        "$NPM_CONFIG_USERCONFIG ~/.config/pnpm/config.yaml ~/.config/pnpm/rc ~/.npmrc",
        ".npmrc pnpm-workspace.yaml",
        f"{_NPM_REGISTRY} $pnpm_config_registry @registry",
        "echo {} >package.json; pnpm add --store-dir store --config.cache-dir=cache example",
    ),
    Toolchain(
        "yarn",
        _NODE + r"yarn(?:pkg|-[\d.]+)?(?:\.c?js)?",
        _NPM_VERBS,
        (
            "$YARN_GLOBAL_FOLDER @globalFolder $XDG_DATA_HOME/yarn/berry ~/.yarn/berry",
            "$YARN_CACHE_FOLDER @cache-folder %cache/yarn",
        ),
        "~/.yarnrc.yml ~/.yarnrc",
        ".yarnrc.yml .yarnrc",
        "--registry $YARN_NPM_REGISTRY_SERVER @npmRegistryServer $YARN_REGISTRY @registry",
        "echo {} >package.json; touch yarn.lock; "
        "YARN_ENABLE_TELEMETRY=0 YARN_GLOBAL_FOLDER=global YARN_CACHE_FOLDER=cache yarn add example",
    ),
    Toolchain(
        "bun",
        r"bunx?(?:\.exe)?",
        _NPM_VERBS,
        (
            "$BUN_INSTALL_CACHE_DIR @install.cache.dir $BUN_INSTALL/install/cache "
            "$XDG_CACHE_HOME/.bun/install/cache ~/.bun/install/cache",
        ),
        "$XDG_CONFIG_HOME/.bunfig.toml ~/.bunfig.toml ~/.npmrc",
        "bunfig.toml .npmrc",
        f"{_NPM_REGISTRY} $BUN_CONFIG_REGISTRY @install.registry @install.registry.url @registry",
        "echo {} >package.json; BUN_INSTALL_CACHE_DIR=$PWD/cache bun add example",
    ),
    Toolchain(
        "cargo",
        "cargo",
        "build b check c test t run r bench doc clippy fetch add update install vendor tree metadata",
        tuple(
            f"$CARGO_HOME/{name} ~/.cargo/{name}"
            for name in ("registry", "git", ".package-cache*", ".global-cache*")
        ),
        "$CARGO_HOME/config.toml $CARGO_HOME/config ~/.cargo/config.toml ~/.cargo/config",
        ".cargo/config.toml .cargo/config",
        "--index @source.{source.crates-io.replace-with}.registry "
        "@registries.{source.crates-io.replace-with}.index",
        'own=${CARGO_HOME:-$HOME/.cargo}; cp "$own/config" "$own/config.toml" .; export CARGO_HOME=$PWD; '
        "cargo new --vcs none app; cd app; echo 'example = \"1\"' >>Cargo.toml; cargo fetch",
    ),
    Toolchain(
        "Go",
        "go",
        "build get install mod run test vet generate work",
        (
            "$GOMODCACHE @GOMODCACHE $GOPATH/pkg/mod @GOPATH/pkg/mod ~/go/pkg/mod",
            "$GOPATH/pkg/sumdb @GOPATH/pkg/sumdb ~/go/pkg/sumdb",
            "$GOCACHE @GOCACHE %cache/go-build",
        ),
        "$GOENV ~/.config/go/env",
        "",
        "$GOPROXY @GOPROXY",
        "GOPATH=$PWD/go GOMODCACHE=$PWD/mod GOCACHE=$PWD/cache go list -m example.com/example@latest",
    ),
    Toolchain(
        "Maven",
        r"(?:mvnw?|java .*?(?:plexus\.classworlds\.launcher\.Launcher|maven\.wrapper\.MavenWrapperMain))",
        None,
        ("@settings.localRepository ~/.m2/repository",),
        "~/.m2/settings.xml",
        "pom.xml",
        "@settings.mirrors.mirror.url @settings.profiles.profile.repositories.repository.url "
        "@project.repositories.repository.url",
        "mvn -B -Dmaven.repo.local=cache com.example:example:1:example",
    ),
    Toolchain(
        "Gradle",
        r"(?:gradlew?|java .*?(?:org\.gradle\.(?:launcher|wrapper|appname)\S*))",
        None,
        tuple(
            f"$GRADLE_USER_HOME/{name} ~/.gradle/{name}"
            for name in ("caches", "daemon", "native", "notifications", "workers", ".tmp", "wrapper/dists")
        ),
        "~/.gradle/init.gradle ~/.gradle/init.gradle.kts ~/.gradle/init.d/*",
        "settings.gradle settings.gradle.kts build.gradle build.gradle.kts",
        "@repository",
        # It has no registry but those that a build's scripts name.
        "",
        ("~/.m2/repository",),
    ),
)
