"""The settings of the backend and the reviewer, which travel with a policy."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class BackendKind:
    """What is known of a backend before it is loaded. Each declares one, in its `declaration` module."""

    name: str
    # Values of `sys.platform`.
    platforms: tuple[str, ...] = ()
    # `auto` may choose it.
    automatic: bool = True
    # Commands see an image's files and have no network but the proxy. `ContainerSettings` apply.
    in_container: bool = False
    # The program, inside the sandbox, that opens a web page for the agent.
    browser: str | None = None


# Stands for the strongest backend that works here, until the session has chosen.
AUTO = BackendKind("auto")


@dataclass(frozen=True)
class ContainerSettings:
    image: str = "sandgate-sandbox:latest"
    base_image: str = "node:22-bookworm-slim"
    network: bool = False
    mount_cwd: bool = False
    mount_skills: bool = False
    mount_ssh: bool = False
    memory: str = "4g"
    cpus: float = 2
    name: str | None = None


@dataclass(frozen=True)
class BackendSettings:
    kind: BackendKind = AUTO
    bubblewrap_command: str = "bwrap"
    container: ContainerSettings = field(default_factory=ContainerSettings)

    def identity(self) -> "BackendSettings":
        """Settings with one identity share a running backend. The proxy follows `network` live."""
        container = replace(self.container, network=False) if self.kind.in_container else ContainerSettings()
        return replace(self, container=container)


@dataclass(frozen=True)
class ReviewSettings:
    automatic: bool = False
    # `provider/model` in the agent, or a model's name at `base_url`. None is the agent's active model.
    model: str | None = None
    base_url: str | None = None
    # The variable that holds the endpoint's key, so that no config file has to.
    api_key_env: str | None = None
    timeout_seconds: float = 45


@dataclass(frozen=True)
class ChangeSettings:
    """What is kept for undo. Sizes are in bytes."""

    enabled: bool = True
    max_size: int = 2 << 30
    max_file_size: int = 256 << 20
    max_age_days: float = 7
