"""The names of files that something outside the sandbox runs by itself. All are in lower case."""

from itertools import product

_EDITOR = "an editor runs the tasks and programs that it names"
AGENT = "a coding agent runs what it names, outside the sandbox"
HOOK_MANAGER = "a git hook runs it, or what it names, outside the sandbox"


def _each(stems: str, endings: str) -> list[str]:
    return [f"{stem}.{ending}" for stem, ending in product(stems.split(), endings.split())]


HOOK_FOLDERS = (".husky", ".githooks", ".git-hooks", ".lefthook", ".lefthook-local", ".cargo-husky")
_LEFTHOOK = _each("lefthook lefthook-local", "yml yaml toml json jsonc")
HOOK_SETTINGS = (
    *_LEFTHOOK,
    *(f".{name}" for name in _LEFTHOOK),
    *_each(".pre-commit-config", "yaml yml"),
    *_each(".simple-git-hooks simple-git-hooks", "json js cjs mjs"),
    *_each(".lintstagedrc", "json yaml yml js cjs mjs ts"),
    *_each("lint-staged.config", "js cjs mjs ts"),
    *_each(".huskyrc", "json js"),
    *_each(".overcommit .local-overcommit", "yml"),
    *(".lintstagedrc", ".huskyrc", "husky.config.js", "prek.toml", "hk.pkl"),
)
# Only at the top of a work tree: as a name at any depth, `.config` could never be moved or linked.
HOOK_SETTINGS_AT_TOP = tuple(f".config/{name}" for name in (*_LEFTHOOK, "hk.pkl"))

PROTECTED_NAMES = {
    ".pi": "pi loads extensions and settings from it, outside the sandbox",
    **dict.fromkeys((".mcp.json", ".codex", ".gemini", ".qwen", ".opencode", ".aider.conf.yml"), AGENT),
    **dict.fromkeys((*_each("opencode", "json jsonc"), *_each("crush .crush", "json")), AGENT),
    **dict.fromkeys((*HOOK_FOLDERS, *HOOK_SETTINGS), HOOK_MANAGER),
    ".envrc": "direnv runs it when you enter the folder",
    **dict.fromkeys((".nvim.lua", ".exrc", ".dir-locals.el"), _EDITOR),
}
PROTECTED_CHILDREN = {
    ".vscode": (("tasks.json", "launch.json", "settings.json", "mcp.json"), _EDITOR),
    ".zed": (("tasks.json", "debug.json", "settings.json"), _EDITOR),
    ".idea": (("runconfigurations", "workspace.xml", "watchertasks.xml"), _EDITOR),
    ".claude": (
        ("settings.json", "settings.local.json", "hooks", "agents", "skills", "commands", "plugins"),
        AGENT,
    ),
    ".cursor": (("mcp.json", "hooks.json", "hooks", "cli.json", "worktrees.json", "skills"), AGENT),
    ".agents": (("skills", "plugins"), AGENT),
    ".github": (("hooks", "agents", "skills", "copilot", "mcp.json"), AGENT),
    ".kiro": (("hooks", "settings", "agents"), AGENT),
    ".windsurf": (("hooks.json",), AGENT),
    ".roo": (("mcp.json",), AGENT),
}
