"""What the bridge registers with pi before it has a session to ask."""

GUARDED_TOOLS = ("bash", "read", "write", "edit", "ls", "grep", "find")

COMMANDS = {
    "sandbox": "Sandgate's menu, or: status, on, off, r, w, yolo, add, remove, reload",
    "permission": "Show or save the approval settings",
    "permissions": "The same as /permission",
    "permissions-rules": "List, add or remove approved command prefixes",
    "playpen": "Show the active named sandbox",
    "playpen-doctor": "Check that the sandbox works",
    "playpen-use": "Switch to another named sandbox",
    "playpen-add": "Add a folder to a named sandbox",
    "playpen-on": "Switch the sandbox on for this session",
    "playpen-off": "Switch the sandbox off for this session",
}

BASH_PARAMETERS = {
    "sandbox_permissions": {
        "type": "string",
        "enum": ["use_default", "require_escalated"],
        "description": "require_escalated asks the user to run this command outside the sandbox. "
        "Leave it out unless the command cannot work inside.",
    },
    "escalation_reason": {
        "type": "string",
        "description": "With require_escalated: why, in at most 80 characters.",
    },
    "justification": {"type": "string", "description": "Another name for escalation_reason."},
    "prefix_rule": {
        "type": "array",
        "items": {"type": "string"},
        "description": "With require_escalated: the command's first words, which the user may approve "
        'for later commands too, such as ["docker", "compose", "up"].',
    },
}
