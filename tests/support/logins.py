"""The ways in which a user keeps a login for the forge."""

from tests.support.forge import TOKEN, USER
from tests.support.git import IDENTITY, on_host, repository

API = "https://api.example.com"
NETWORK = {"allowedDomains": ["*.example.com"]}


def store_git_login(world, forge, address="https://example.com", helper="store", **settings):
    forge.create()
    world.write(world.home / ".gitconfig", f"{IDENTITY}[credential]\nhelper = {helper}\n")
    scheme, _, host = address.partition("://")
    world.write(world.home / ".git-credentials", f"{scheme}://{USER}:{TOKEN}@{host}\n")
    repository(world, world.project)
    on_host(world, f"git remote add origin {address}/team/app.git")
    world.configure(network={"allowedDomains": ["example.com", "localhost"]}, **settings)


def asked(user):
    return [(prompt["action"], prompt["target"]) for prompt in user.take()]


def mask(world, *hosts, **settings):
    world.env["GH_TOKEN"] = TOKEN
    entry = {"name": "GH_TOKEN", "mode": "mask", "injectHosts": list(hosts or ["api.example.com"])}
    network = {"allowedDomains": ["*.example.com", "localhost"]}
    world.configure(**{"network": network, "credentials": {"envVars": [entry]}, **settings})


def write_netrc(world, **settings):
    world.write(world.home / ".netrc", f"machine api.example.com\n  login {USER}\n  password {TOKEN}\n")
    world.configure(network=NETWORK, **settings)
