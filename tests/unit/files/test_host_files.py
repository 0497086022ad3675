import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import pytest

from sandbox_core.errors import FileError, RefusedError
from sandbox_core.files import host, host_search
from sandbox_core.files.base import MAX_FILE_BYTES, Search
from sandbox_core.files.host import HostFiles
from sandbox_core.policy.types import Level, Outcome
from tests.support.policies import ScriptedGatekeeper, make_policy
from tests.support.world import eventually


class Approving(ScriptedGatekeeper):
    """Approves each request once, as the reviewer does, after running `meanwhile`."""

    def __init__(self, policy, meanwhile=lambda: None):
        super().__init__(policy)
        self.meanwhile = meanwhile
        self.details = []

    def ask(self, request, program=None, detail=None):
        decision = self.check(request)
        self.details.append(detail)
        self.meanwhile()
        future = Future()
        future.set_result(replace(decision, outcome=Outcome.ALLOW) if decision.outcome == "ask" else decision)
        return future


def tools(world, **rules):
    return HostFiles(ScriptedGatekeeper(make_policy(world, **rules), abort_all=True))


def found(files, root, pattern="*"):
    return [os.path.relpath(path, root) for path in files.find(str(root), pattern, 1000)]


def matched(files, root, pattern, **options):
    lines = files.grep(str(root), Search(pattern, **options))
    return sorted((os.path.relpath(line.path, root), line.number, line.text) for line in lines)


def test_a_write_makes_its_folders_and_reads_back(world):
    files, path = tools(world), str(world.project / "a/b/c.bin")
    files.write(path, b"\0\xff long content")
    files.write(path, b"\0short")
    assert files.read(path) == b"\0short"
    assert [files.is_folder(p) for p in (path, os.path.dirname(path), path + "x")] == [False, True, None]


def test_a_write_keeps_the_mode_and_goes_through_a_symlink(world):
    script = world.write("run.sh", "old")
    script.chmod(0o751)
    (world.project / "link").symlink_to("run.sh")
    tools(world).write(str(world.project / "link"), b"new")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("new", 0o751)


def test_a_refused_write_leaves_no_folder(world):
    with pytest.raises(RefusedError):
        tools(world).write(str(world.outside / "a/b.txt"), b"x")
    assert list(world.outside.iterdir()) == []


def test_a_read_waits_for_the_grant(world):
    path = world.write(world.outside / "a.txt", "outside")
    gatekeeper = ScriptedGatekeeper(make_policy(world))
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(HostFiles(gatekeeper).read, str(path))
        eventually(lambda: gatekeeper.waiting)
        gatekeeper.grant(make_policy(world, allow_read=[world.outside]))
        assert reading.result() == b"outside"
    assert not gatekeeper.asked[0].by_shell


def test_a_missing_file_asks_nobody_and_a_denied_one_does_not_show_that_it_is_missing(world):
    gatekeeper = ScriptedGatekeeper(make_policy(world, deny_read=[".env"]))
    with pytest.raises(FileError, match="No such file"):
        HostFiles(gatekeeper).read(str(world.outside / "none"))
    with pytest.raises(RefusedError):
        HostFiles(gatekeeper).read(str(world.project / ".env"))
    assert gatekeeper.asked == []


def test_the_shells_runtime_is_not_open_to_the_file_tools(world):
    with pytest.raises(RefusedError):
        tools(world).entries("/usr/bin")


def test_a_symlink_is_judged_by_its_target(world):
    (world.project / "link").symlink_to(world.write(world.outside / "a.txt", "outside"))
    (world.project / "dangling").symlink_to(world.outside / "new.txt")
    with pytest.raises(RefusedError):
        tools(world).read(str(world.project / "link"))
    with pytest.raises(RefusedError):
        tools(world).write(str(world.project / "dangling"), b"x")
    assert not (world.outside / "new.txt").exists()


@pytest.mark.parametrize("swapped", ["folder", "folder/a.txt"])
@pytest.mark.parametrize("use", ["read", "write", "grep"])
def test_a_path_that_becomes_a_symlink_after_its_check_is_not_followed(world, swapped, use):
    path = str(world.write("folder/a.txt", "inside"))
    victim = world.write(world.outside / "folder/a.txt", "outside")

    def swap():
        (world.project / swapped).rename(world.project / "moved")
        (world.project / swapped).symlink_to(world.outside / swapped)

    files = HostFiles(Approving(make_policy(world), swap))
    with pytest.raises(FileError):
        getattr(files, use)(path, *{"read": [], "write": [b"x"], "grep": [Search("side")]}[use])
    assert victim.read_text() == "outside"


def test_a_pipe_is_refused_and_passed_over(world):
    os.mkfifo(world.project / "pipe")
    world.write("a.txt", "word")
    files, pipe = tools(world), str(world.project / "pipe")
    for use in (files.read, lambda p: files.write(p, b"x"), lambda p: files.grep(p, Search("x"))):
        with pytest.raises(FileError, match="not a regular file"):
            use(pipe)
    assert matched(files, world.project, "word") == [("a.txt", 1, "word")]


def test_a_search_that_a_pipe_stalls_ends_on_abort_and_at_the_limit(world, monkeypatch):
    os.mkfifo(world.project / ".ignore")
    aborted = threading.Event()
    files = HostFiles(ScriptedGatekeeper(make_policy(world)), aborted)
    with ThreadPoolExecutor() as pool:
        search = pool.submit(files.find, str(world.project), "*", 10)
        # This returns once ripgrep has opened the other end, which it then waits to read.
        with open(world.project / ".ignore", "w"), pytest.raises(FileError, match="aborted"):
            aborted.set()
            search.result()
    monkeypatch.setattr(host_search, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(FileError, match="took over"):
        found(tools(world), world.project)


def test_a_file_over_the_limit_is_refused(world):
    os.truncate(world.write("big"), MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match="32 MiB"):
        tools(world).read(str(world.project / "big"))


def test_a_prompt_for_a_write_shows_the_diff(world):
    path = world.write(world.outside / "a.txt", "".join(f"line {n}\n" for n in range(1, 21)))
    gatekeeper = Approving(make_policy(world, allow_read=[world.outside]))
    HostFiles(gatekeeper).write(str(path), path.read_bytes().replace(b"line 10\n", b"ten\n"))
    assert gatekeeper.details[0].split("\n")[2:] == [
        "@@ -7,7 +7,7 @@",
        *(" line 7", " line 8", " line 9", "-line 10", "+ten", " line 11", " line 12", " line 13"),
    ]


def test_the_diff_does_not_show_a_file_that_may_not_be_read(world):
    path = world.write(world.outside / "a.txt", "private\n")
    gatekeeper = Approving(make_policy(world))
    HostFiles(gatekeeper).write(str(path), b"new\n")
    assert "private" not in gatekeeper.details[0]
    assert "+new" in gatekeeper.details[0] and "replaced" in gatekeeper.details[0]


def test_a_file_that_changed_during_its_prompt_is_left_alone(world):
    path = world.write(world.outside / "a.txt", "first")
    gatekeeper = Approving(
        make_policy(world, allow_read=[world.outside]), lambda: path.write_text("the user's")
    )
    with pytest.raises(FileError, match="changed"):
        HostFiles(gatekeeper).write(str(path), b"the agent's")
    assert path.read_text() == "the user's"


def test_results_leave_out_denied_and_secret_files(world):
    for name in ("notes.txt", ".env", "deep/.env", "deep/code.py", "vault/a.txt"):
        world.write(name, "word")
    world.write(world.home / ".ssh/id_ed25519", "word")
    (world.project / "alias").symlink_to(".env")
    files = tools(world, allow_read=["~"], deny_read=[".env", "./vault"])
    assert {(e.name, e.folder) for e in files.entries(str(world.project))} == {
        ("notes.txt", False),
        ("deep", True),
    }
    assert [entry.name for entry in files.entries(str(world.home))] == ["work"]
    assert found(files, world.project) == ["deep", "deep/code.py", "notes.txt"]
    assert found(files, world.home, "id_*") == []
    assert [name for name, *_ in matched(files, world.home, "word")] == [
        "work/project/deep/code.py",
        "work/project/notes.txt",
    ]
    assert matched(files, world.project, "word", glob=".env") == []


def test_denied_matches_do_not_use_up_the_limit(world):
    for number in range(20):
        world.write(f"{number}.key", "word")
    world.write("z.txt", "word")
    files = tools(world, deny_read=["*.key"])
    assert matched(files, world.project, "word", limit=1) == [("z.txt", 1, "word")]
    assert files.find(str(world.project), "*", 1) == [str(world.project / "z.txt")]


def test_one_approval_of_a_folder_shows_its_ordinary_files_only(world):
    world.write(world.home / "a.txt", "word")
    world.write(world.home / ".netrc", "word")
    assert found(HostFiles(Approving(make_policy(world))), world.home) == ["a.txt"]


def test_walks_do_not_follow_symlinks_even_to_readable_places(world):
    world.write(world.outside / "a.txt", "word")
    (world.project / "folder").symlink_to(world.outside)
    (world.project / "file").symlink_to(world.outside / "a.txt")
    files = tools(world, allow_read=[".", world.outside])
    assert found(files, world.project, "*.txt") == matched(files, world.project, "word") == []
    assert files.find(str(world.project / "folder"), "*", 9) == [str(world.project / "folder/a.txt")]


def test_walks_respect_gitignore_and_skip_git_itself(world):
    world.write(".gitignore", "build/\n*.log\n")
    for name in ("build/a.txt", "a.log", ".git/config", ".hidden/a.txt"):
        world.write(name, "word")
    assert found(tools(world), world.project) == [".gitignore", ".hidden", ".hidden/a.txt"]
    assert matched(tools(world), world.project, "word") == [(".hidden/a.txt", 1, "word")]


def test_grep_takes_its_options(world):
    world.write("src/a.py", "one\nT.o\r\nthree\ntwo\nfive\n")
    world.write("b.txt", "two")
    (world.project / "binary").write_bytes(b"two\n\0")
    files, root = tools(world), world.project
    assert matched(files, root, "two") == [("b.txt", 1, "two"), ("src/a.py", 4, "two")]
    assert matched(files, root, "t.o", literal=True, ignore_case=True) == [("src/a.py", 2, "T.o")]
    around = matched(files, root, "(?i)t.o", glob="./src/*.py", context=1, limit=1)
    assert [number for _, number, _ in around] == [1, 2, 3]
    assert matched(files, root, "--version") == []
    with pytest.raises(FileError, match="regex"):
        matched(files, root, "(", glob="*.none")


def test_grep_covers_more_files_than_one_batch_and_odd_names(world):
    names = [f"d{n % 7}/{n}.txt" for n in range(1200)] + ["line\nbreak", "-flag", os.fsdecode(b"caf\xe9")]
    for name in names:
        world.write(name, "word")
    assert [name for name, *_ in matched(tools(world), world.project, "word", limit=5000)] == sorted(names)


@pytest.mark.parametrize("level", [Level.WRITE, Level.READ])
def test_a_ripgrep_that_the_agent_could_have_written_is_never_run(world, monkeypatch, level):
    planted = world.write("node_modules/.bin/rg", f"#!/bin/sh\ntouch {world.outside}/ran\n")
    planted.chmod(0o755)
    monkeypatch.setattr(host, "SYSTEM_PROGRAMS", str(world.root / "none"))
    with monkeypatch.context() as patch, pytest.raises(FileError, match="ripgrep"):
        patch.setenv("PATH", str(planted.parent))
        found(tools(world, level=level), world.project)
    assert not (world.outside / "ran").exists()
