"""Sending Java through the proxy. It reads system properties, and none of the usual variables.

Every variable that a JVM reads by itself makes it print "Picked up …" first, which breaks scripts that
parse its output. So JAVA_TOOL_OPTIONS is the last resort, for a JDK whose net.properties cannot be adapted.
"""

import contextlib
import os
import shutil
import sys
from collections.abc import Mapping

# The user's own proxy in one of these would win over net.properties.
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS")
# Maven 3.9 and Maven 4 ignore the JVM's proxy without these.
_MAVEN_SWITCHES = (
    "-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true"
)
# Since Java 9; in a JDK 8; in a JRE 8.
_SETTINGS_FOLDERS = ("conf", "jre/lib", "lib")
SETTINGS_NAME = "net.properties"


def proxy_properties(port: int) -> list[str]:
    """Java adds the other names of loopback to `localhost` by itself."""
    settings = ("proxyHost=127.0.0.1", f"proxyPort={port}")
    return [*_for_both_schemes(*settings), "http.nonProxyHosts=localhost"]


def _for_both_schemes(*settings: str) -> list[str]:
    return [f"{scheme}.{setting}" for scheme in ("http", "https") for setting in settings]


def java_environment(
    env: Mapping[str, str], port: int, secret: str | None, *, every_jvm: bool
) -> dict[str, str]:
    """`secret` is for where no guard vouches for a connection. Only Gradle can send it."""
    options = " ".join(f"-D{setting}" for setting in proxy_properties(port))
    added = {name: options for name in _OPTION_VARIABLES if "proxyHost=" in env.get(name, "")}
    if every_jvm:
        added["JAVA_TOOL_OPTIONS"] = options
    login = _for_both_schemes("proxyUser=sandgate", f"proxyPassword={secret}") if secret else []
    added["GRADLE_OPTS"] = " ".join([options, *(f"-D{setting}" for setting in login)])
    added["MAVEN_OPTS"] = f"{options} {_MAVEN_SWITCHES}"
    return {name: f"{env.get(name, '')} {words}".lstrip() for name, words in added.items()}


def settings_of(home: str) -> str | None:
    """The real path of a JDK's net.properties."""
    paths = (f"{home}/{folder}/{SETTINGS_NAME}" for folder in _SETTINGS_FOLDERS)
    return next((_real_path(path) for path in paths if os.path.isfile(path)), None)


def settings_in_use(env: Mapping[str, str]) -> set[str | None]:
    """Those of the JDKs that PATH and JAVA_HOME lead to. None is an unknown one, as behind a shim."""
    homes = [env["JAVA_HOME"]] if env.get("JAVA_HOME") else []
    if program := shutil.which("java", path=env.get("PATH", "")):
        homes.append(os.path.dirname(os.path.dirname(_real_path(program))))
    return set(map(settings_of, homes)) or {None}


def _real_path(path: str) -> str:
    """Every command asks this, and Linux follows a JDK's many symlinks far quicker than Python does."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_PATH)
            try:
                return os.readlink(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
    return os.path.realpath(path)
