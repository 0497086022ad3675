// Sandgate's extension for pi. It carries calls to the project's session and draws what comes back.
// It decides nothing: when the session does not answer, the call fails.
// The loader that `sandgate pi` and `sandgate setup pi` write calls `bridge(pi, setup)`.

import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { createConnection } from "node:net";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import * as agent from "@mariozechner/pi-coding-agent";
import * as tui from "@mariozechner/pi-tui";

const TYPING_PAUSE_MS = 700;
const RELOAD_GRACE_MS = 5000;
const MOST_SKILLS = 900;
const MAX_REQUEST_CHARACTERS = 60 * 1024 * 1024;

// /reload runs this file anew, and an in-process subagent runs it again. What must outlast that lives here.
const shared = (globalThis[Symbol.for("sandgate.bridge.1")] ??= {
  ceiling: process.env.PI_SANDBOX_LEVEL,
  parentFlags: process.env.SANDGATE_PI_FLAGS,
  links: new Map(),
  declared: new Map(),
});

// ---- The connection

/** One pi's connection to one project's session. It connects when needed, and again after a loss. */
class Link {
  owner; // the bridge whose user sees dialogs
  state; // the last `pi.state`
  prompts = new Map();
  #socket;
  #connected;
  #pending = new Map();
  #lastId = 0;
  #statesAsked = 0;

  constructor(python, project, hello) {
    Object.assign(this, { python, project, hello });
  }

  async call(op, fields = {}, options = {}) {
    await (this.#connected ??= this.#connect());
    return this.#request(op, fields, options);
  }

  /** Replies come in any order, and an older state must not replace a newer one. */
  async refresh() {
    const number = ++this.#statesAsked;
    const state = await this.call("pi.state", { flags: this.hello.flags });
    if (number > (this.state?.number ?? 0)) this.state = { ...state, number };
    return this.state;
  }

  /** For a message that matters only to the present connection. */
  tell(op, fields) {
    if (this.#socket) this.call(op, fields).catch(() => {});
  }

  get alive() {
    return Boolean(this.#connected);
  }

  close(socket = this.#socket) {
    if (socket !== this.#socket) return;
    socket?.destroy();
    this.#socket = this.#connected = undefined;
    const lost = new Error(
      "Sandgate's session ended, so this call was stopped. The next one starts a new session.",
    );
    for (const { reject } of this.#pending.values()) reject(lost);
    for (const { closed } of this.prompts.values()) closed.abort();
    this.prompts.clear();
    this.#announce({ event: "lost" });
  }

  /** Drawing may fail, as when pi has just disposed of its session. That must not bring pi down. */
  #announce(message) {
    this.owner?.hear(message).catch(() => {});
  }

  async #connect() {
    try {
      const socket = (this.#socket = createConnection(await this.#startSession()));
      const close = () => this.close(socket);
      createInterface({ input: socket.on("close", close) })
        .on("error", close)
        .on("line", (line) => this.#receive(line));
      // A level or a sandbox that the user switched to must survive a new session.
      const flags = this.state?.flags ?? this.hello.flags;
      await this.#request("hello", { ...this.hello, flags, can_prompt: Boolean(this.owner?.canPrompt) });
      this.#announce({ event: "changed" });
    } catch (error) {
      this.close();
      throw new Error(`Sandgate is not available, so nothing was run. ${error.message}`);
    }
  }

  #startSession() {
    return new Promise((resolve, reject) => {
      const args = ["-I", "-m", "sandbox_core.session.launch", this.project];
      execFile(this.python, args, { cwd: "/" }, (error, stdout, stderr) => {
        if (!error) return resolve(stdout.replace(/\n$/, ""));
        const fallback = `${this.python} does not run. Reinstall Sandgate, then run \`sandgate setup pi\`.`;
        reject(new Error(stderr.trim() || fallback));
      });
    });
  }

  async #request(op, fields, { signal, onEvent } = {}) {
    if (signal?.aborted) throw new Error("aborted");
    const [socket, id] = [this.#socket, ++this.#lastId];
    const line = JSON.stringify({ ...fields, id, op }, (_, value) => value?.toWellFormed?.() ?? value);
    if (line.length > MAX_REQUEST_CHARACTERS)
      throw new Error("This call is too large for Sandgate. Split it up.");
    if (!socket) throw new Error("Sandgate's session ended, so nothing was run.");
    const cancel = () => this.tell("cancel", { request: id });
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onEvent });
        socket.ref().write(`${line}\n`);
      });
    } catch (error) {
      throw signal?.aborted ? new Error("aborted") : error;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#pending.delete(id);
      // An idle connection must not keep pi alive.
      if (!this.#pending.size) socket.unref();
    }
  }

  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return this.close(); // a session that was killed in the middle of a line
    }
    const pending = this.#pending.get(message.event ? message.request : message.id);
    if (message.error) return pending?.reject(new Error(message.error.message));
    if (!message.event) return pending?.resolve(message.ok);
    if (pending) return pending.onEvent?.(message);
    if (message.event === "prompt") {
      const { id, remaining, paused } = message.prompt;
      const entry = this.prompts.get(id) ?? { closed: new AbortController() };
      const deadline = remaining == null || paused ? undefined : Date.now() + remaining * 1000;
      this.prompts.set(id, Object.assign(entry, { prompt: message.prompt, deadline }));
    } else if (message.event === "prompt_closed") {
      this.prompts.get(message.prompt)?.closed.abort();
      this.prompts.delete(message.prompt);
    }
    this.#announce(message);
  }
}

/** pi keeps one value for each flag, so the words come from its command line. */
function typedFlags(pi, setup) {
  const words = process.argv.slice(2);
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.slice(0, end).flatMap((word, index) => {
    const flag = setup.flags.find(({ name }) => word.split("=")[0] === `--${name}`);
    if (!flag || pi.getFlag(flag.name) === undefined) return [];
    return flag.takes_value && !word.includes("=") ? [`${word}=${words[index + 1]}`] : [word];
  });
}

/** What pi tells the model to read: its docs, the user's skills, and output that it saved. */
function agentPaths(pi) {
  const root = agent.getPackageDir?.() ?? dirname(dirname(realpathSync(process.argv[1])));
  const skills = pi
    .getCommands()
    .filter(({ source, sourceInfo }) => source === "skill" && sourceInfo.scope !== "project");
  return [
    ...["README.md", "docs", "examples"].map((name) => join(root, name)),
    ...[agent.getAgentDir(), join(homedir(), ".agents")].map((folder) => join(folder, "skills")),
    ...skills.slice(0, MOST_SKILLS).map(({ sourceInfo }) => sourceInfo.path.replace(/\/SKILL\.md$/, "")),
    ...["bash", "codemode", "mcp", "clipboard"].map((kind) => join(tmpdir(), `pi-${kind}-*`)),
    join(agent.getAgentDir(), "bin"),
  ];
}

// ---- Tools

function shellOperations(link, fields) {
  return {
    async exec(command, cwd, { onData, signal, timeout, env }) {
      const PATH = [join(agent.getAgentDir(), "bin"), process.env.PATH].join(delimiter);
      const request = { shell: command, cwd, timeout, env: env ?? { ...process.env, PATH }, ...fields() };
      const onEvent = ({ data }) => data && onData(Buffer.from(data, "base64"));
      const result = await link().call("run", request, { signal, onEvent });
      if (result.footer) onData(Buffer.from(`\n${result.footer.trim()}\n`));
      if (result.aborted) throw new Error("aborted");
      if (result.timed_out) throw new Error(`timeout:${timeout}`);
      return { exitCode: result.status < 0 ? 128 - result.status : result.status };
    },
  };
}

function settingsOf(pi, ctx) {
  return pi.getSettings?.() ?? agent.SettingsManager.create(ctx.cwd).settings;
}

function shellFields(pi, ctx) {
  const { shellPath, shellCommandPrefix } = settingsOf(pi, ctx);
  return { shell_path: shellPath?.replace(/^~(?=\/)/, homedir()), shell_prefix: shellCommandPrefix };
}

/** Each builds pi's own tool for one call, on operations that the session carries out. */
const BUILDERS = {
  bash({ pi, ctx, link, input }) {
    const fields = () => ({
      ...shellFields(pi, ctx),
      escalated: input.sandbox_permissions === "require_escalated",
      justification: input.escalation_reason || input.justification || undefined,
      prefix_rule: input.prefix_rule ?? undefined,
    });
    return agent.createBashToolDefinition(ctx.cwd, { operations: shellOperations(link, fields) });
  },
  read({ pi, ctx, call }) {
    let file;
    const operations = {
      access: async (path) => void (file = await fetchFile(call, path, "read")),
      detectImageMimeType: async () => file.image,
      readFile: async () => file.content,
    };
    const autoResizeImages = settingsOf(pi, ctx).images?.autoResize;
    return agent.createReadToolDefinition(ctx.cwd, { operations, autoResizeImages });
  },
  write({ ctx, call }) {
    const operations = { mkdir: async () => {}, writeFile: writer(call, "write") };
    return agent.createWriteToolDefinition(ctx.cwd, { operations });
  },
  edit({ ctx, call }) {
    const readFile = async (path) => (await fetchFile(call, path, "edit")).content;
    const operations = { access: async () => {}, readFile, writeFile: writer(call, "edit") };
    return agent.createEditToolDefinition(ctx.cwd, { operations });
  },
  ls({ ctx, call }) {
    let entries;
    const folders = new Set();
    const operations = {
      async exists(path) {
        ({ entries } = await call("file.list", { path }));
        for (const { name } of [{ name: "" }, ...entries.filter(({ folder }) => folder)])
          folders.add(join(path, name));
        return true;
      },
      stat: (path) => ({ isDirectory: () => folders.has(join(path, "")) }),
      readdir: () => entries.map(({ name }) => name),
    };
    return agent.createLsToolDefinition(ctx.cwd, { operations });
  },
  find({ ctx, call }) {
    const glob = async (pattern, path, { limit }) =>
      (await call("file.find", { path, pattern, limit })).paths;
    return agent.createFindToolDefinition(ctx.cwd, { operations: { exists: () => true, glob } });
  },
  // pi's grep always starts the host's ripgrep, so all of it is replaced.
  grep: ({ ctx, call }) => ({
    execute: async (_, input) => call("file.grep", { ...input, path: await resolvedPath(input.path, ctx) }),
  }),
};

async function fetchFile(call, path, tool) {
  const chunks = [];
  const { image } = await call("file.read", { path, tool }, ({ data }) =>
    chunks.push(Buffer.from(data, "base64")),
  );
  return { image, content: Buffer.concat(chunks) };
}

function writer(call, tool) {
  return (path, text) => call("file.write", { path, tool, data: Buffer.from(text).toString("base64") });
}

/** pi does not export the way it reads `~`, `@` and `file://`, but its ls tool shows the result. */
async function resolvedPath(path, ctx) {
  let resolved;
  const operations = {
    exists: (found) => (resolved = found),
    stat: () => ({ isDirectory: () => true }),
    readdir: () => [],
  };
  await agent
    .createLsToolDefinition(ctx.cwd, { operations })
    .execute("", { path }, undefined, undefined, ctx);
  return resolved;
}

function registerTools(pi, setup, linkFor) {
  for (const name of Object.keys(BUILDERS)) {
    const base = agent[`create${name[0].toUpperCase()}${name.slice(1)}ToolDefinition`](process.cwd());
    const properties = { ...base.parameters.properties, ...setup.parameters[name] };
    pi.registerTool({
      ...base,
      parameters: setup.parameters[name] ? { ...base.parameters, properties } : base.parameters,
      // Taking over a tool must not switch it on.
      defaultActive: false,
      execute(id, input, signal, onUpdate, ctx) {
        const link = () => linkFor(ctx);
        const call = (op, fields, onEvent) => link().call(op, fields, { signal, onEvent });
        return BUILDERS[name]({ pi, ctx, link, call, input }).execute(id, input, signal, onUpdate, ctx);
      },
    });
  }
}

async function browse(link, input, signal) {
  const chunks = [];
  const onEvent = ({ data }) => data && chunks.push(Buffer.from(data, "base64"));
  const { failed, footer, images } = await link.call("pi.browser", input, { signal, onEvent });
  const page = Buffer.concat(chunks);
  const rest =
    page.length > agent.DEFAULT_MAX_BYTES ? "\n\n[The page goes on. Use a selector for the rest.]" : "";
  const text = `${page.subarray(0, agent.DEFAULT_MAX_BYTES)}${rest}\n${footer}`.trim();
  if (failed) throw new Error(text);
  return { content: [{ type: "text", text }, ...images], details: {} };
}

async function complete(ctx, { model: name, system, text }) {
  const registry = ctx.modelRegistry;
  const named = (model) => name === `${model.provider}/${model.id}`;
  const model = name
    ? (registry.getAll().find(named) ?? registry.getAvailable().find(({ id }) => id === name))
    : ctx.model;
  if (!model) throw new Error(name ? `pi has no model called ${name}.` : "pi has no active model.");
  const context = {
    systemPrompt: system,
    messages: [{ role: "user", content: text, timestamp: Date.now() }],
  };
  const reply = registry.complete
    ? await registry.complete(model, context)
    : await (
        await import("@mariozechner/pi-ai")
      ).complete(model, context, await registry.getApiKeyAndHeaders(model));
  if (reply.stopReason !== "stop")
    throw new Error(reply.errorMessage || `The reply ended early (${reply.stopReason}).`);
  return reply.content.map((part) => part.text ?? "").join("");
}

// ---- Dialogs. The session describes each screen, and each choice names the words to send back.

/** Scrolling text above a list of choices or a one-line field. */
class Sheet {
  #top = 0;
  #page = 1;
  #chosen = 0;
  #lastTyped = Date.now();

  constructor(screen, entry, terminal, theme, keys, done) {
    Object.assign(this, { screen, entry, terminal, theme, keys, done });
    if (screen.field) this.#fill(screen.field.value);
    this.clock = setInterval(() => terminal.requestRender(), 250).unref();
  }

  #fill(value) {
    this.field = Object.assign(new tui.Input(), { focused: true });
    // As a paste, so that the cursor ends up after it.
    this.field.handleInput(`\x1b[200~${value}\x1b[201~`);
  }

  #stepField(by) {
    const { steps } = this.screen.field;
    const next = steps[steps.indexOf(this.field.getValue()) + by];
    if (next) this.#fill(next);
  }

  get #typing() {
    return this.screen.guarded && Date.now() - this.#lastTyped < TYPING_PAUSE_MS;
  }

  handleInput(data) {
    const { choices, field, tab, back } = this.screen;
    const is = (action) => this.keys.matches(data, `tui.select.${action}`);
    // Users may bind letters to these, and a letter must never move a prompt off "Abort".
    const pressed = (arrow) => (this.entry || field ? tui.matchesKey(data, arrow) : is(arrow));
    const step = pressed("down") - pressed("up");
    if (is("cancel")) this.done(back);
    else if (this.#typing) this.#lastTyped = Date.now();
    else if (is("pageUp") || is("pageDown")) this.#top += is("pageUp") ? -this.#page : this.#page;
    else if (is("confirm"))
      this.done(field ? [...field.words, this.field.getValue()] : (choices[this.#chosen]?.words ?? back));
    else if (field && step) this.#stepField(-step);
    else if (field) this.field.handleInput(data);
    else if (tab && tui.matchesKey(data, "tab")) this.done(tab);
    else if (tui.matchesKey(data, "home")) this.#top = 0;
    else if (tui.matchesKey(data, "end")) this.#top = Number.MAX_SAFE_INTEGER;
    else if (step && choices.length)
      this.#chosen = Math.min(Math.max(this.#chosen + step, 0), choices.length - 1);
    else if (step) this.#top += step;
    else this.#lastTyped = Date.now();
    this.terminal.requestRender();
  }

  render(width) {
    const { screen, theme } = this;
    const wrap = ({ text, tone }) => {
      // Wrapped text stays behind its label or bar, so the agent's words never pass for a line of ours.
      const [, lead = "", rest] = text.match(/^(│ |→ |[^│]{0,11}\S {2,12}(?! )| {2})?(.*)$/s);
      const hang = lead === "│ " ? lead : " ".repeat(lead.length);
      const rows = tui.wrapTextWithAnsi(rest, Math.max(width - 2 - lead.length, 1));
      return rows.map((row, index) =>
        tui.truncateToWidth(` ${theme.fg(tone, (index ? hang : lead) + row)}`, width),
      );
    };
    if (this.wrapped?.width !== width) this.wrapped = { width, rows: screen.lines.flatMap(wrap) };
    const { rows } = this.wrapped;
    const choices = screen.choices.flatMap(({ label }, index) => {
      const tone = this.#typing ? "dim" : index === this.#chosen ? "accent" : "text";
      return wrap({ text: `${index === this.#chosen ? "→" : " "} ${label}`, tone });
    });
    const pinned = [...screen.pinned.flatMap(wrap), ...(this.field?.render(width) ?? []), ...choices];
    this.#page = Math.max(this.terminal.terminal.rows - pinned.length - 11, 3);
    this.#top = Math.max(Math.min(this.#top, rows.length - this.#page), 0);
    const end = Math.min(this.#top + this.#page, rows.length);
    const seconds = this.entry?.deadline && Math.max(Math.ceil((this.entry.deadline - Date.now()) / 1000), 0);
    const hint = [
      this.#typing ? "Keys count once you stop typing" : screen.hint,
      seconds && `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`,
    ];
    const more =
      rows.length > this.#page
        ? `Lines ${this.#top + 1}–${end} of ${rows.length} · PgUp/PgDn for the rest`
        : "";
    const border = theme.fg(this.entry ? "warning" : "border", "─".repeat(width));
    return [
      border,
      ...wrap({ text: theme.bold(screen.title), tone: "accent" }),
      ...rows.slice(this.#top, end),
      ...wrap({ text: more, tone: "warning" }),
      ...pinned,
      ...wrap({ text: hint.filter(Boolean).join(" · "), tone: "dim" }),
      border,
    ];
  }

  invalidate() {
    this.wrapped = undefined;
  }

  dispose() {
    clearInterval(this.clock);
  }
}

const inTerminal = (ctx) => (ctx.mode ? ctx.mode === "tui" : ctx.hasUI && process.stdin.isTTY);

/** Show one screen, and give the words that the user chose, or nothing if that was the last. */
async function show(ctx, screen, entry) {
  const signal = entry?.closed.signal;
  if (screen.notice) ctx.ui.notify(screen.notice.text, screen.notice.kind);
  if (!screen.title || signal?.aborted) return screen.back;
  if (screen.field?.multiline) {
    const text = await ctx.ui.editor(screen.title, screen.field.value);
    return text === undefined ? screen.back : [...screen.field.words, text];
  }
  if (inTerminal(ctx)) {
    const options = entry && { blocked: { kind: "permission", message: screen.title } };
    return ctx.ui.custom((terminal, theme, keys, done) => {
      signal?.addEventListener("abort", () => done());
      return new Sheet(screen, entry, terminal, theme, keys, done);
    }, options);
  }
  const text = [screen.title, ...[...screen.lines, ...screen.pinned].map((line) => line.text)].join("\n");
  if (screen.field) {
    const typed = await ctx.ui.input(text, screen.field.value, { signal });
    return typed === undefined ? screen.back : [...screen.field.words, typed];
  }
  if (!screen.choices.length) return ctx.ui.notify(text, "info") ?? screen.back;
  const label = await ctx.ui.select(
    text,
    screen.choices.map((choice) => choice.label),
    { signal },
  );
  return screen.choices.find((choice) => choice.label === label)?.words ?? screen.back;
}

// ---- The extension

const realPath = (path) => (path.startsWith("/") && existsSync(path) ? realpathSync(path) : path);

export default function bridge(pi, setup) {
  // `sandgate pi` and `sandgate setup pi` each have a loader. If pi finds both, the first one serves.
  const first = {};
  pi.events.emit("sandgate:loader", first);
  if (first.path && first.path !== setup.loader) return;
  const stopAnswering = pi.events.on("sandgate:loader", (asked) => (asked.path ??= setup.loader));

  let home; // the link and context of the session that this bridge owns
  let asking = false;
  let browserOffered; // undefined until it has been registered

  function linkFor(ctx) {
    if (!shared.links.has(ctx.cwd)) {
      // An in-process subagent in another folder is a child of the pi that is running.
      const parent = [...shared.links.values()].find((link) => link.owner)?.state?.environment;
      const inherited = parent?.SANDGATE_PI_FLAGS ?? shared.parentFlags;
      const flags = [...JSON.parse(inherited ?? "[]"), ...typedFlags(pi, setup)];
      const ceiling = parent?.PI_SANDBOX_LEVEL ?? shared.ceiling;
      const hello = {
        version: 1,
        role: "agent",
        name: "pi",
        flags,
        ceiling,
        can_review: true,
        agent_paths: agentPaths(pi),
        global_config: join(agent.getAgentDir(), "sandbox.json"),
      };
      shared.links.set(ctx.cwd, new Link(setup.python, ctx.cwd, hello));
    }
    return shared.links.get(ctx.cwd);
  }

  async function refresh(ctx) {
    const link = linkFor(ctx);
    const state = await link.refresh();
    offerBrowser(state.browser);
    if (link.owner === owner) {
      Object.assign(process.env, state.environment);
      showFooter(state.footer);
    }
    return state;
  }

  function showFooter(footer) {
    if (!home?.ctx.hasUI) return;
    const { ui } = home.ctx;
    const coloured = footer && inTerminal(home.ctx);
    ui.setStatus("sandgate", coloured ? ui.theme.fg(footer.tone, footer.text) : footer?.text);
  }

  function offerBrowser(tool) {
    if (Boolean(tool) === browserOffered) return;
    if (browserOffered === undefined) {
      if (!tool || pi.getAllTools().some(({ name }) => name === "browser")) return;
      pi.registerTool({
        ...tool,
        execute: (_id, input, signal, _onUpdate, ctx) => browse(linkFor(ctx), input, signal),
      });
    } else {
      pi.setActiveTools([
        ...pi.getActiveTools().filter((name) => name !== "browser"),
        ...(tool ? ["browser"] : []),
      ]);
    }
    browserOffered = Boolean(tool);
  }

  async function converse(ctx, op, fields, entry) {
    let progress;
    const onEvent = ({ text }) => ctx.ui.setWidget("sandgate", (progress = [text]));
    for (let words = []; words && !entry?.closed.signal.aborted;) {
      const request = { ...fields, words, prompt: entry?.prompt, keyboard: Boolean(inTerminal(ctx)) };
      const screen = await linkFor(ctx)
        .call(op, request, { onEvent })
        .finally(() => progress && ctx.ui.setWidget("sandgate", undefined));
      words = await show(ctx, screen, entry);
      fields = { ...fields, typed: undefined };
    }
  }

  async function askInTurn() {
    if (asking) return;
    asking = true;
    try {
      const next = () => home && [...home.link.prompts.values()].find(({ shown }) => !shown);
      for (let entry = next(); entry; entry = next()) {
        entry.shown = true;
        const abort = () => home?.link.tell("answer", { prompt: entry.prompt.id, answer: "abort" });
        await converse(home.ctx, "pi.prompt", {}, entry).catch(() => entry.closed.signal.aborted || abort());
      }
    } finally {
      asking = false;
    }
  }

  const owner = {
    // A subagent's RPC channel leads to its parent, where no person would see a dialog.
    get canPrompt() {
      return home.ctx.hasUI && (inTerminal(home.ctx) || !shared.parentFlags);
    },
    async hear(message) {
      const { link, ctx } = home;
      if (message.event === "prompt") await askInTurn();
      else if (message.event === "lost") showFooter({ text: "Sandgate is not connected", tone: "error" });
      else if (message.event === "changed" && link.alive) await refresh(ctx);
      else if (message.event === "review") {
        const reply = (outcome) => link.tell("reviewed", { review: message.review, ...outcome });
        complete(ctx, message).then(
          (text) => reply({ text }),
          (error) => reply({ error: error.message }),
        );
      }
    },
  };

  for (const { name, description, takes_value } of setup.flags) {
    pi.registerFlag(name, { description, type: takes_value ? "string" : "boolean" });
  }
  for (const { name, description } of setup.commands) {
    pi.registerCommand(name, {
      description,
      getArgumentCompletions: (typed) =>
        home?.link.call("pi.complete", { name, typed }).then(
          ({ items }) => items,
          () => null,
        ),
      handler: (typed, ctx) =>
        converse(ctx, "pi.command", { name, typed })
          .then(() => refresh(ctx))
          .catch((error) => ctx.ui.notify(error.message, "error")),
    });
  }
  registerTools(pi, setup, linkFor);
  globalThis.declareSandboxTool = (name, { capabilities }) =>
    void shared.declared.set(name, [...capabilities]);

  pi.on("session_start", async (event, ctx) => {
    // Before `defaultActive`, registering a tool switched it on.
    if (!pi.getSettings && !process.argv.some((word) => word === "--tools" || word === "-t")) {
      pi.setActiveTools(pi.getActiveTools().filter((name) => !["ls", "grep", "find"].includes(name)));
    }
    const link = linkFor(ctx);
    if (![...shared.links.values()].some((other) => other.owner)) {
      home = { link, ctx };
      link.owner = owner;
      link.tell("can_prompt", { value: owner.canPrompt });
    }
    const notice = await refresh(ctx).then(
      ({ notice }) => notice,
      (error) => ({ text: error.message, kind: "error" }),
    );
    if (notice && ctx.hasUI && event.reason !== "new") ctx.ui.notify(notice.text, notice.kind);
  });

  pi.on("session_shutdown", (event) => {
    stopAnswering();
    if (!home) return;
    const { link } = home;
    home = link.owner = undefined;
    link.tell("can_prompt", { value: false });
    if (event.reason === "reload") shared.declared.clear();
    // The next bridge takes the link over, with its session grants. If none loads, the panel must hear of it.
    const leave = async () => {
      const moved = [...shared.links.values()].some((other) => other.owner);
      if (moved && link.alive) await link.call("goodbye").catch(() => {});
      if (!link.owner) link.close();
    };
    setTimeout(() => link.owner || leave(), RELOAD_GRACE_MS).unref();
  });

  pi.on("before_agent_start", async (event, ctx) => {
    const text = await refresh(ctx).then(
      ({ instructions }) => instructions,
      (error) => error.message,
    );
    const sections = event.systemPromptOptions?.sections;
    if (!sections) return { systemPrompt: `${event.systemPrompt}\n\n<sandbox>\n${text}\n</sandbox>` };
    sections.sandbox = text;
  });

  // This must not throw: an older pi would then run the command itself.
  pi.on("user_bash", (event, ctx) => ({
    operations: shellOperations(
      () => linkFor(ctx),
      () => ({ ...shellFields(pi, ctx), shell: event.command, user: true }),
    ),
  }));

  pi.on("tool_call", async ({ toolName: name, input }, ctx) => {
    try {
      const source = pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path ?? "";
      if (source && realPath(source) === realPath(setup.loader)) return;
      const fields = { name, arguments: input, source, capabilities: shared.declared.get(name) };
      await linkFor(ctx).call("pi.tool", fields, { signal: ctx.signal });
      // The tool may start a child pi, which must inherit the level as it is now.
      await refresh(ctx);
    } catch (error) {
      return { block: true, reason: error.message };
    }
  });
}
