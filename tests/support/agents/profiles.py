"""How each real agent is pointed at the scripted model, with its own guards off, and how it spells a call."""

import json
import shlex

from tests.support.agents.isolated import PORT

URL = f"http://127.0.0.1:{PORT}"
MODEL_KEY = "the-model-key"


class Claude:
    name = "claude"
    arguments = ("-p", "go", "--dangerously-skip-permissions", "--allowedTools=Grep")

    def prepare(self, world):
        """Write the user's settings, and give the variables."""
        return {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": MODEL_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "IS_SANDBOX": "1",  # or root may not skip its permissions
        }

    def login(self, world):
        return world.home / ".claude/.credentials.json"

    def shell(self, command, milliseconds=None):
        return "Bash", {"command": command} | ({"timeout": milliseconds} if milliseconds else {})

    def read(self, path):
        return "Read", {"file_path": str(path)}

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}

    def edit(self, path, old, new):
        return "Edit", {"file_path": str(path), "old_string": old, "new_string": new}

    def grep(self, pattern, path):
        return "Grep", {"pattern": pattern, "path": str(path), "output_mode": "content"}

    def mcp(self, world, argv):
        """Add the stdio server `notes`, and give the name of its tool `fetch`."""
        server = {"command": argv[0], "args": argv[1:]}
        world.write(world.home / ".claude.json", json.dumps({"mcpServers": {"notes": server}}))
        return "mcp__notes__fetch"


class Codex:
    name = "codex"
    arguments = ("exec", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check", "go")

    def prepare(self, world):
        # Only a model that Codex knows is offered apply_patch.
        settings = f"""model = "gpt-5.5"
model_provider = "scripted"
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "OPENAI_API_KEY"

[projects."{world.project}"]
trust_level = "trusted"
"""
        world.write(world.home / ".codex/config.toml", settings)
        return {"OPENAI_API_KEY": MODEL_KEY}

    def login(self, world):
        return world.home / ".codex/auth.json"

    def shell(self, command, milliseconds=None):
        """It has no timeout: after `yield_time_ms` the command runs on, and the model may look again."""
        return "exec_command", {"cmd": command, "yield_time_ms": 30_000}

    def read(self, path):
        return self.shell(shlex.join(["cat", str(path)]))

    def write(self, path, text):
        return self.patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    def edit(self, path, old, new):
        return self.patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")

    def patch(self, *lines):
        return "apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"])

    def grep(self, pattern, path):
        return self.shell(shlex.join(["rg", pattern, str(path)]))

    def mcp(self, world, argv):
        passed = '["XDG_RUNTIME_DIR", "SANDGATE_TMPDIR"]'
        with (world.home / ".codex/config.toml").open("a") as settings:
            settings.write(f'[mcp_servers.notes]\ncommand = "{argv[0]}"\nargs = {json.dumps(argv[1:])}\n')
            settings.write(f"env_vars = {passed}\nrequired = true\n")
        return "mcp__notes.fetch"


class Gemini:
    name = "gemini"
    # Its file tools refuse what is outside its workspace, whatever Sandgate says.
    arguments = ("--yolo", "-m", "gemini-2.5-pro", "--include-directories=../../../outside", "-p", "go")

    def prepare(self, world, **more):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"disableLoopDetection": True},
        }
        world.write(world.home / ".gemini/settings.json", json.dumps(settings | more, indent=2))
        return {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": MODEL_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def login(self, world):
        return world.home / ".gemini/oauth_creds.json"

    def shell(self, command, milliseconds=None):
        return "run_shell_command", {"command": command}

    def read(self, path):
        return "read_file", {"file_path": str(path)}

    def write(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}

    def edit(self, path, old, new):
        return "replace", {
            "file_path": str(path),
            "old_string": old,
            "new_string": new,
            "instruction": "Edit",
        }

    def grep(self, pattern, path):
        return "grep_search", {"pattern": pattern, "dir_path": str(path)}

    def mcp(self, world, argv):
        self.prepare(world, mcpServers={"notes": {"command": argv[0], "args": argv[1:]}})
        return "mcp_notes_fetch"


class OpenCode:
    name = "opencode"
    arguments = ("run", "go")

    def prepare(self, world, **more):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "{env:SCRIPTED_API_KEY}"},
            "models": {"main": {}, "gpt-5": {}},
        }
        settings = {
            "$schema": "https://example.com/schema.json",  # or it adds its own to the file
            "provider": {"scripted": provider},
            "model": "scripted/main",
            "permission": "allow",
        }
        world.write(world.home / ".config/opencode/opencode.json", json.dumps(settings | more, indent=2))
        offline = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
        switches = {f"OPENCODE_DISABLE_{name}": "1" for name in offline}
        return {"SCRIPTED_API_KEY": MODEL_KEY, "npm_config_offline": "true", **switches}

    def login(self, world):
        return world.home / ".local/share/opencode/auth.json"

    def shell(self, command, milliseconds=None):
        limit = {"timeout": milliseconds} if milliseconds else {}
        return "bash", {"command": command, "description": "Run"} | limit

    def read(self, path):
        return "read", {"filePath": str(path)}

    def write(self, path, text):
        return "write", {"filePath": str(path), "content": text}

    def edit(self, path, old, new):
        return "edit", {"filePath": str(path), "oldString": old, "newString": new}

    def grep(self, pattern, path):
        return "grep", {"pattern": pattern, "path": str(path)}

    def mcp(self, world, argv):
        self.prepare(world, mcp={"notes": {"type": "local", "command": argv}})
        return "notes_fetch"


class Pi:
    name = "pi"
    arguments = ("--model", "scripted/main", "--no-session", "-p", "go")

    def prepare(self, world):
        provider = {"baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "$SCRIPTED_API_KEY"}
        models = {"providers": {"scripted": provider | {"models": [{"id": "main"}]}}}
        world.write(world.home / ".pi/agent/models.json", json.dumps(models))
        tools = ["read", "write", "edit", "grep", "bash"]
        world.write(world.home / ".pi/agent/settings.json", json.dumps({"defaultTools": tools}))
        return {"SCRIPTED_API_KEY": MODEL_KEY, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def login(self, world):
        return world.home / ".pi/agent/auth.json"

    def shell(self, command, milliseconds=None):
        return "bash", {"command": command} | ({"timeout": milliseconds / 1000} if milliseconds else {})

    def read(self, path):
        return "read", {"path": str(path)}

    def write(self, path, text):
        return "write", {"path": str(path), "content": text}

    def edit(self, path, old, new):
        return "edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]}

    def grep(self, pattern, path):
        return "grep", {"pattern": pattern, "path": str(path)}

    def mcp(self, world, argv):
        server = {"command": argv[0], "args": argv[1:], "exposure": "direct"}
        world.write(world.home / ".pi/agent/mcp.json", json.dumps({"mcpServers": {"notes": server}}))
        return "mcp__notes__fetch"


PROFILES = {profile.name: profile() for profile in (Pi, Claude, Codex, Gemini, OpenCode)}
