"""The escape code that asks a terminal for a desktop notification."""

from collections.abc import Mapping

from sandbox_core.policy.text import visible

SWITCH_VARIABLE = "SANDGATE_NOTIFY"


def notification(title: str, text: str, environ: Mapping[str, str]) -> str:
    """Terminals ignore a code that they do not know, but some know two, so only one is sent."""
    if environ.get(SWITCH_VARIABLE, "").strip().lower() in ("0", "off", "false", "no"):
        return ""
    title, text = (visible(part).replace(";", ",") for part in (f"Sandgate: {title}", text))
    if environ.get("VTE_VERSION") or environ.get("TERM", "").startswith(("foot", "rxvt")):
        code = f"\x1b]777;notify;{title};{text}\x07"
    else:
        code = f"\x1b]9;{title}. {text}\x07"
    return "\x1bPtmux;" + code.replace("\x1b", "\x1b\x1b") + "\x1b\\" if environ.get("TMUX") else code
