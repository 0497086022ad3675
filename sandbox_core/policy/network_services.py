"""What is known of the service behind a unix socket, from its path and from the program that calls it."""

import posixpath
import re
from dataclasses import dataclass
from enum import Enum, auto


class Use(Enum):
    """Why a program connects."""

    # It needs the service.
    DELIBERATE = auto()
    # The desktop's: a library tries it in passing, and most programs carry on without it.
    DESKTOP = auto()
    # The C library's name services and the system's log. No program depends on the answer.
    PROBE = auto()


@dataclass(frozen=True)
class Service:
    name: str
    use: Use
    # Searched for in the socket's path, in lower case.
    paths: re.Pattern[str]
    # Programs that exist to talk to it.
    clients: frozenset[str]
    # What a command gains by it, if that is more than a sandbox should have.
    danger: str | None


def _service(name: str, use: Use, paths: str, clients: str = "", danger: str | None = None) -> Service:
    return Service(name, use, re.compile("|".join(paths.split())), frozenset(clients.split()), danger)


_TAKES_MACHINE = "it can run any program outside the sandbox, often as root. That gives away the machine."
_RUNS_AS_YOU = "it can run any program outside the sandbox, with all your files and keys."
_RUN = r"^(/private)?(/var)?/run"

SSH_AGENT = _service(
    "an SSH agent",
    Use.DELIBERATE,
    r"/ssh-[^/]*/agent\.[^/]*$ ssh[-_.]?(agent|auth)[^/]*$ [./]ssh$ /\.ssh/agent/ /\.1password/agent\.sock$",
    "ssh-add ssh-keygen",
    "it can log in and sign with your keys, on any host.",
)
# The first match counts.
_SERVICES = (
    _service(
        "a name service or the system's log",
        Use.PROBE,
        rf"""
        {_RUN}/(nscd|nslcd|avahi-daemon|samba/winbindd|systemd/(userdb|resolve|machine|journal))/
        {_RUN}/(user/[0-9]+/)?systemd/notify$ {_RUN}/(syslog|\.heim_org\.h5l\.kcm-socket|gssproxy[^/]*)$
        ^/var/lib/(sss|gssproxy)/ ^/dev/log$
        """,
    ),
    _service(
        "a container engine or hypervisor",
        Use.DELIBERATE,
        r"""
        (docker|podman|containerd|crio|buildkit|libvirt|virtqemud|snapd|multipass|balena)[^/]*$
        /\.?(docker|podman|containerd|crio|buildkit|libvirt|lxd|incus|colima|lima|orbstack)/
        """,
        "docker docker-compose docker-buildx podman nerdctl ctr crictl buildctl virsh lxc incus",
        _TAKES_MACHINE,
    ),
    _service(
        "the service manager",
        Use.DELIBERATE,
        r"/systemd/(private|io\.systemd\.[^/]*)$ supervisord?\.sock$",
        "supervisorctl",
        _RUNS_AS_YOU,
    ),
    _service(
        "D-Bus",
        Use.DESKTOP,
        r"/bus$ /(system|user)_bus_socket$ /dbus-[^/]*$ /at-spi[^/]*/",
        "dbus-send dbus-monitor gdbus qdbus busctl systemctl systemd-run notify-send secret-tool",
        _RUNS_AS_YOU,
    ),
    _service(
        "your display",
        Use.DESKTOP,
        r"/\.x11-unix/ /wayland-[0-9]+$",
        "xdotool xclip xsel xrandr xdpyinfo xprop xwd import wmctrl wl-copy wl-paste grim",
        "it can watch your screen and type into your windows, and so run programs outside the sandbox.",
    ),
    _service(
        "a terminal, an editor or a window manager",
        Use.DELIBERATE,
        r"""
        /(tmux|zellij)[^/]*/[^/]+$ /(tmux|kitty|wezterm|nvim|vscode-ipc|sway-ipc|alacritty)[^/]*$
        /(screen|\.screen|emacs[0-9]*|nvim\.[^/]*|wezterm|hypr|i3)/
        """,
        "tmux screen zellij kitten wezterm emacsclient swaymsg i3-msg hyprctl",
        _RUNS_AS_YOU,
    ),
    SSH_AGENT,
    _service(
        "a GnuPG agent",
        Use.DELIBERATE,
        r"/s\.(gpg-agent|scdaemon)[^/]*$",
        "gpg-connect-agent",
        "it can sign and decrypt with your keys.",
    ),
    _service(
        "a shared SSH connection",
        Use.DELIBERATE,
        r"/\.ssh/",
        danger="it can run programs as you on the host at the other end.",
    ),
    _service(
        "your keyring",
        Use.DESKTOP,
        r"/keyring/(control|pkcs11)$ /p11-kit/ /pcscd\.comm$",
        danger="it can use your saved passwords and keys.",
    ),
    _service(
        "a desktop service",
        Use.DESKTOP,
        r"/pulse/native$ /pipewire-[0-9][^/]*$ /cups\.sock$ /\.ice-unix/ /(ibus|gvfsd|speech-dispatcher)/",
        "pactl paplay parec pw-play pw-cli lp lpr lpstat",
    ),
)


def service_at(*paths: str | None) -> Service | None:
    """The service that goes by one of a socket's names."""
    names = [posixpath.normpath(path).lower() for path in paths if path]
    return next((service for service in _SERVICES if any(map(service.paths.search, names))), None)


def service_called_by(program: str | None) -> Service | None:
    return next((service for service in _SERVICES if program in service.clients), None)
