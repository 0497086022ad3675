import pytest

CERTIFI = ".venv/lib/python3/site-packages/pip/_vendor/certifi"


@pytest.mark.parametrize(
    ("key", "install"),
    [
        ("denyWrite", "python3 -m venv .venv"),
        ("denyRead", f"mkdir -p {CERTIFI} && echo CERTIFICATE > {CERTIFI}/cacert.pem"),
    ],
    ids=["denyWrite", "denyRead"],
)
def test_a_package_brings_its_ca_bundle_and_no_denied_name_leaves_its_folder(world, connect, key, install):
    world.configure(filesystem={key: ["*.pem"]})
    world.write("certs/own.pem", "own")
    agent = connect("library")
    certifi = CERTIFI.replace("python3", "python3*")
    done = agent.run(f"{install} && grep -q CERTIFICATE {certifi}/cacert.pem")
    assert (done["status"], done["footer"]) == (0, ""), done
    assert [rule["note"] for rule in agent.call("status")["rules"] if rule["list"] == key] == [
        "spares installed dependencies"
    ]
    for script in (
        "touch key.pem",
        f"mv {certifi}/cacert.pem key.pem",
        f"ln {certifi}/cacert.pem key.pem",
        f"mv {certifi} out",
        "mv certs node_modules",
        f"mv certs/own.pem {certifi}/",
        f"ln certs/own.pem {certifi}/",
    ):
        done = agent.run(script)
        assert done["status"] != 0 and f"{key} has *.pem" in done["footer"], script
    assert [path.name for path in world.project.glob("*/*.pem")] == ["own.pem"]
    assert agent.run(f"test -s {certifi}/cacert.pem && rm -r .venv")["status"] == 0
