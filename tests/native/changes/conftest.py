import pytest

from sandbox_core.protocol.changes import ListChanges, ShowChange, Undo
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.requests import Run

GUARDS = {
    "native": ([], {}),
    "python": ([], {"SANDGATE_WITHOUT": "native"}),
    "landlock": (["--backend", "landlock"], {}),
}


class User:
    """Runs commands in a real session, and undoes them."""

    def __init__(self, world, guard="native"):
        flags, env = GUARDS[guard]
        world.env.update(env)
        world.prepare_session()
        self.world = world
        self.client = Client.connect(world.locations, "library", flags=flags)

    def run(self, script, status=0, **fields):
        result = self.client.ask(Run(shell=script, env=self.world.env, **fields))
        assert result.status == status, result
        return result

    def changes(self):
        return self.client.ask(ListChanges()).changes

    def paths(self, change=None):
        prefix = f"{self.world.project}/"
        listed = self.client.ask(ShowChange(change=change)).paths
        return {line.path.removeprefix(prefix): line.change for line in listed}

    def try_undo(self, change=None, *only, **fields):
        paths = [str(self.world.project / path) for path in only]
        return self.client.ask(Undo(change=change, only=paths, apply=True, **fields))

    def undo(self, change=None, *only, **fields):
        report = self.try_undo(change, *only, **fields)
        assert report.done, report
        return report

    def refused(self, change=None, *only, **fields):
        """The paths that stand in an undo's way."""
        report = self.try_undo(change, *only, **fields)
        assert not report.done
        return [conflict.path.removeprefix(f"{self.world.project}/") for conflict in report.conflicts]


@pytest.fixture
def new_user(world):
    made = []
    yield lambda guard="native": made.append(User(world, guard)) or made[-1]
    for user in made:
        user.client.close()


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture(params=GUARDS)
def any_user(request, new_user):
    return new_user(request.param)
