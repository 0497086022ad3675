// Sandgate's extension for pi. It carries calls to the project's session and draws what comes back.
// It decides nothing: when the session does not answer, the call fails.
// The loader that `sandgate pi` and `sandgate setup pi` write calls `bridge(pi, setup)`.

import { existsSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as agent from "@mariozechner/pi-coding-agent";
import { inTerminal, notifyDesktop, show } from "./dialogs.js";
import { Link } from "./link.js";
import { complete } from "./review.js";
import { browse, registerTools, shellFields, shellOperations } from "./tools.js";

const RELOAD_GRACE_MS = 5000;
// A script that answers at once should not make a dialog flash by.
const WATCHED_DELAY_MS = 500;
const MOST_SKILLS = 900;

// /reload runs this file anew, and an in-process subagent runs it again. What must outlast that lives here.
const shared = (globalThis[Symbol.for("sandgate.bridge.1")] ??= {
  ceiling: process.env.PI_SANDBOX_LEVEL,
  parentFlags: process.env.SANDGATE_PI_FLAGS,
  links: new Map(),
});
// `sandgate setup pi` also installs a file that fills this, for the extensions that load before this one.
const declared = (globalThis[Symbol.for("sandgate.declared.1")] ??= new Map());
globalThis.declareSandboxTool = (name, { capabilities }) => void declared.set(name, [...capabilities]);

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

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, Math.max(ms, 0)));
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
        always_prompt: true,
        can_review: true,
        actions: ["credential", "push"],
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
    const [waiting] = home.link.prompts.values();
    if (waiting) footer = { text: `‖ waiting for you · ${waiting.prompt.summary}`, tone: "warning" };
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
        if (entry.prompt.watched) await sleep(entry.arrived + WATCHED_DELAY_MS - Date.now());
        if (!home || entry.closed.signal.aborted) continue;
        // A panel sends its own.
        if (!entry.prompt.watched && inTerminal(home.ctx)) notifyDesktop(entry.prompt.action);
        // A dialog that fails here leaves the prompt to the panel, if there is one.
        const abort = () =>
          entry.prompt.watched || home?.link.tell("answer", { prompt: entry.prompt.id, answer: "abort" });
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
      if (message.event === "prompt" || message.event === "prompt_closed") showFooter(link.state?.footer);
      if (message.event === "prompt") await askInTurn();
      else if (message.event === "lost") showFooter({ text: "Sandgate is not connected", tone: "error" });
      else if (message.event === "changed" && link.alive) await refresh(ctx);
      else if (message.event === "undone") {
        // While the model works, this reaches it before its next step. Otherwise it starts no turn.
        pi.sendMessage({ customType: "sandgate-undo", content: message.text, display: true });
      } else if (message.event === "review") {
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
    if (event.reason === "reload") declared.clear();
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
      const fields = { name, arguments: input, source, capabilities: declared.get(name) };
      await linkFor(ctx).call("pi.tool", fields, { signal: ctx.signal });
      // The tool may start a child pi, which must inherit the level as it is now.
      await refresh(ctx);
    } catch (error) {
      return { block: true, reason: error.message };
    }
  });
}
