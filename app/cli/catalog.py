"""The subcommands, each with its line in `--help`. A name is also its module's, or an agent's."""

from sandbox_core.agents import NAMES as AGENTS

GROUPS = {
    "Start": {
        "panel": "Open the panel (the default)",
        **{name: f"Start {name} in the sandbox; in tmux, with the panel beside it" for name in AGENTS},
        "run": "Run one command in the sandbox",
        "demo": "Take a short tour in a temporary project",
    },
    "Look": {
        "status": "Show the state, the rules and where they come from",
        "check": "Explain a decision without acting",
        "log": "Show the audit log",
        "changes": "List what each command changed, with diffs",
        "doctor": "Try each mechanism, and print the fixes",
    },
    "Decide": {
        "allow": "Grant access",
        "revoke": "Take a grant back",
        "undo": "Put back the files that a command changed",
        "publish": "Let your browser reach a server in the sandbox",
        "trust": "Review and accept what the project's config widens",
        "prompts": "Answer prompts as JSON lines, for scripts and editors",
    },
    "Manage": {
        "config": "Show, edit or validate the config",
        "setup": "Put every run of an agent in the sandbox",
        "container": "Manage the container backend",
        "completion": "Print the completion script for bash, zsh or fish",
        "stop": "End the session and everything in it",
    },
}
SUMMARIES = {name: summary for group in GROUPS.values() for name, summary in group.items()}
ALL_HELP = "serve every live session, and those that start later"
