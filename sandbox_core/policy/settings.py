"""Settings that travel with a policy but that `decide()` never reads."""

from dataclasses import dataclass, field, replace
from enum import StrEnum


class BackendName(StrEnum):
    AUTO = "auto"
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    SEATBELT = "seatbelt"
    DOCKER = "docker"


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
    name: BackendName = BackendName.AUTO
    bubblewrap_command: str = "bwrap"
    container: ContainerSettings = field(default_factory=ContainerSettings)

    def identity(self) -> "BackendSettings":
        """Settings with one identity share a running backend. The proxy follows `network` live."""
        in_docker = self.name is BackendName.DOCKER
        return replace(
            self, container=replace(self.container, network=False) if in_docker else ContainerSettings()
        )


@dataclass(frozen=True)
class ReviewSettings:
    automatic: bool = False
    # `provider/model` in the agent, or a model's name at `base_url`. None is the agent's active model.
    model: str | None = None
    base_url: str | None = None
    # The variable that holds the endpoint's key, so that no config file has to.
    api_key_env: str | None = None
    timeout_seconds: float = 45
