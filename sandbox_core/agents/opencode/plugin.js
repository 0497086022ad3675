// Sandgate's plugin for OpenCode. It carries each call to the hook beside it, and decides nothing.
import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const hook = fileURLToPath(new URL("hook", import.meta.url));
const shell = fileURLToPath(new URL("shell", import.meta.url));
// The config denies every tool under this name, so that none runs unless this plugin has loaded.
const LOCK = "**";
const WAITING = "Waiting for an answer";
const TOAST_MS = 15000;

const text = (description) => ({ type: "string", description });
const number = (description) => ({ type: "number", description });
const optional = (schema) => ({ ...schema, type: [schema.type, "null"] });
const filePath = text("The file's absolute path");
const path = optional(text("Where to search; null for the project"));

// The session carries these out, so what is opened is what was checked.
const TOOLS = {
  read: {
    description: "Read a file with numbered lines, or an image, or list a folder.",
    args: {
      filePath,
      offset: optional(number("The first line, from 1")),
      limit: optional(number("How many lines")),
    },
  },
  write: {
    description: "Create a file, or replace all of its content.",
    args: { filePath, content: text("The whole content") },
  },
  edit: {
    description:
      "Replace text in a file. oldString must match exactly, and only once unless replaceAll is true.",
    args: {
      filePath,
      oldString: text("The text to replace, without line numbers"),
      newString: text("The text to put in its place"),
      replaceAll: optional({ type: "boolean", description: "Replace every match" }),
    },
  },
  grep: {
    description: "Search the content of files with a regular expression.",
    args: { pattern: text("A regular expression"), path, include: optional(text("A glob, such as *.js")) },
  },
  glob: {
    description: "Find files by name.",
    args: { pattern: text("A glob, such as src/**/*.ts"), path },
  },
};

function carry(event, signal, onWaiting) {
  return new Promise((done, fail) => {
    const child = spawn(hook, [], { cwd: event.cwd, signal });
    const out = [];
    const errors = [];
    child.stdout.on("data", (data) => out.push(data));
    child.stderr.on("data", (data) =>
      `${data}`.startsWith(WAITING) ? onWaiting?.(`${data}`.trim()) : errors.push(data),
    );
    child.stdin.on("error", () => {});
    child.on("error", (error) => fail(new Error(`[sandgate] Its hook did not run: ${error.message}`)));
    child.on("close", (status) => {
      try {
        if (status !== 0) throw new Error(`${Buffer.concat(errors)}` || "[sandgate] Its hook failed.");
        const answer = JSON.parse(Buffer.concat(out));
        if (answer.error) throw new Error(answer.error);
        done(answer);
      } catch (error) {
        fail(error);
      }
    });
    child.stdin.end(JSON.stringify(event));
  });
}

export default async function sandgate({ directory, worktree, client }) {
  // `opencode run` has no screen for it.
  const toast = (message) =>
    client.tui.showToast({ body: { message, variant: "warning", duration: TOAST_MS } }).catch(() => {});
  const call = (tool_name, tool_input, more, signal) =>
    carry({ cwd: directory, worktree, tool_name, tool_input, ...more }, signal, toast);
  const tool = {};
  for (const [name, definition] of Object.entries(TOOLS)) {
    const execute = async (args, context) => {
      // OpenCode's own rules still apply, such as those of its plan mode.
      const subject = args.pattern ?? relative(worktree, resolve(directory, args.filePath ?? ""));
      const permission = name === "write" ? "edit" : name;
      await context.ask({ permission, patterns: [subject], always: ["*"], metadata: { filepath: subject } });
      return { title: subject, ...(await call(name, args, {}, context.abort)).result };
    };
    tool[name] = { ...definition, execute };
  }
  return {
    tool,
    async config(config) {
      // Formatters and language servers run a project's code outside the sandbox.
      Object.assign(config, { shell, formatter: false, lsp: false });
      delete config.permission?.[LOCK];
    },
    async "shell.env"(_, { env }) {
      env.SANDGATE_LAUNCH =
        process.env.SANDGATE_LAUNCH ??
        (await carry({ cwd: directory, hook_event_name: "SandgateProbe" })).SandgateProbe;
    },
    async "tool.execute.before"({ tool: name, callID }, { args }) {
      if (Object.hasOwn(TOOLS, name)) return;
      // Without it, OpenCode would quietly use a plain shell.
      if (name === "bash") accessSync(shell, constants.X_OK);
      Object.assign(args, (await call(name, args, { tool_use_id: callID })).changes);
    },
    async "tool.execute.after"({ tool: name, callID }) {
      // The files are written by now, so a failure must not make the call look refused.
      if (name === "apply_patch")
        await call(name, {}, { tool_use_id: callID, hook_event_name: "AfterTool" }).catch(() => {});
    },
  };
}
