import stat

from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.backends.bubblewrap.bwrap import job_for
from sandbox_core.backends.bubblewrap.features import Features
from sandbox_core.backends.bubblewrap.plan import Disk, Found, MountAccess, make_plan
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import FileRules, HostRules
from sandbox_core.policy.model import Policy
from sandbox_core.policy.patterns import PathRule, parents
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Action, Level, Request

FILES = [f"/{a}/{b}/{c}/file" for a in ("home", "srv") for b in ("me", "x") for c in ("project", "y")]
FOLDERS = sorted({parent for file in FILES for parent in parents(file)} - {"/"})
DISK = Disk(
    {path: Found(stat.S_IFREG if path in FILES else stat.S_IFDIR, 1, 1) for path in FILES + FOLDERS},
    links={"/bin": "usr/bin"},
)


def rules(*entries):
    return RuleSet(
        PathRule.parse(entry, "test", base="/home/me/project", home="/home/me") for entry in entries
    )


def policy_of(read=(), write=(), deny_read=(), deny_write=(), sealed=(), level=Level.WRITE):
    lists = [rules(*entries) for entries in (read, write, deny_read, deny_write)]
    files = FileRules(*lists, host=HostRules(sealed=rules(*sealed)))
    return Policy("/home/me/project", "/home/me", "/tmp/private", files, level=level)


def mounts_of(policy, **features):
    return [
        (mount.path, mount.access.value) for mount in make_plan(policy, DISK, Features(**features)).mounts
    ]


def test_a_mount_is_made_only_where_the_answer_changes():
    assert mounts_of(policy_of(read=["/srv", "/srv/x", "."], write=["."], deny_read=["/srv/x/y"])) == [
        ("/home", "mirror"),
        ("/home/me/project", "write"),
        ("/srv", "read"),
        ("/srv/x/y", "mirror"),
    ]


def test_only_without_the_guard_does_deny_write_need_mounts_and_pinned_parents():
    policy = policy_of(write=["/srv"], deny_write=["/srv/x/y"])
    assert mounts_of(policy)[1:] == [("/srv", "write")]
    assert mounts_of(policy, guarded=False)[1:] == [
        ("/srv", "write"),
        ("/srv/x", "write"),
        ("/srv/x/y", "read"),
    ]


def test_bubblewrap_never_mounts_inside_a_folder_of_the_hosts():
    plan = make_plan(policy_of(write=["/srv", "."], deny_read=["/srv/x"]), DISK, Features())
    job = job_for(plan, "/usr/bin/bwrap", "/run/mirror")
    assert [destination for _, destination, *_ in job["binds"]] == ["/home/me/project", "/srv/x"]
    assert b"/srv/x" not in job["arguments"]


entries = st.lists(st.sampled_from(["/", *FILES, *FOLDERS, "/srv/*/y", "/**/file", "/srv/x/*"]), max_size=3)


@given(
    entries,
    entries,
    entries,
    entries,
    st.sampled_from([Level.READ, Level.WRITE]),
    st.booleans(),
    st.booleans(),
)
def test_a_plan_never_gives_more_than_the_policy(read, write, deny_read, deny_write, level, gated, guarded):
    policy = policy_of(read, write, deny_read, deny_write, ["/srv/me/y"], level)
    plan = make_plan(policy, DISK, Features(gated, guarded))
    for file in FILES:
        access = plan.access_at(file)
        readable = decide(policy, Request(Action.READ, file)).allowed
        assert readable or access is MountAccess.MIRROR
        if not gated:
            assert readable == (access is not MountAccess.MIRROR)
        if not guarded:
            assert decide(policy, Request(Action.WRITE, file)).allowed == (access is MountAccess.WRITE)
