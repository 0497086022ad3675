"""The sandbox's image: finding it, and building it from the Containerfile."""

import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

from ...errors import BackendError
from ...policy.settings import ContainerSettings
from .engine import Engine, one_line

BUILD_FIX = "Run `sandgate container rebuild`, or pull the image that `container.image` names."
_HERE = Path(__file__).parent


def image_id(engine: Engine, settings: ContainerSettings) -> str:
    """Containers start from the id, so that the engine never pulls a stranger's image of that name."""
    found = engine.inspect("image", settings.image)
    if found is None:
        raise BackendError(f"The image {settings.image} does not exist yet, so nothing runs. {BUILD_FIX}")
    return str(found["Id"])


def build(engine: Engine, settings: ContainerSettings, progress: Callable[[str], None]) -> None:
    """Build `settings.image`, and report each line of the build. A failure leaves the old image."""
    arguments = ["build", "--force-rm", "--tag", settings.image]
    arguments += ["--build-arg", f"BASE_IMAGE={settings.base_image}"]
    if engine.inspect("network", "bridge") is None:
        arguments += ["--network", "host"]
    last_lines: deque[str] = deque(maxlen=3)
    with tempfile.TemporaryDirectory(prefix="sandgate-build-") as context:
        shutil.copyfile(_HERE / "Containerfile", f"{context}/Dockerfile")
        shutil.copyfile(_HERE / "browser.js", f"{context}/browser.js")
        with engine.spawn([*arguments, context], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
            assert client.stdout
            try:
                for raw in client.stdout:
                    # Meters redraw one line, of which the last state is enough.
                    if line := raw.decode(errors="replace").rstrip().rpartition("\r")[2].strip():
                        if line.startswith("Step "):
                            last_lines.clear()
                        else:
                            last_lines.append(line)
                        progress(line)
                client.wait()
            finally:
                client.kill()
    if client.returncode:
        raise BackendError(
            f"The build of {settings.image} failed: {one_line(' '.join(last_lines))} "
            f"Check the network, and that {settings.base_image} is a Debian or Ubuntu image."
        )
