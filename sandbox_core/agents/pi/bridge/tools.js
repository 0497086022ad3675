// pi's tools, rebuilt on operations that the session carries out.

import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import * as agent from "@mariozechner/pi-coding-agent";

export function shellOperations(link, fields) {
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

export function shellFields(pi, ctx) {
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

export function registerTools(pi, setup, linkFor) {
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

export async function browse(link, input, signal) {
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
