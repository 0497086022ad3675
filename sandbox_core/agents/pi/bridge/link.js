// The connection to the session, by docs/protocol.md.

import { execFile } from "node:child_process";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";

const MAX_REQUEST_CHARACTERS = 60 * 1024 * 1024;

/** One pi's connection to one project's session. It connects when needed, and again after a loss. */
export class Link {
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
      const entry = this.prompts.get(id) ?? { closed: new AbortController(), arrived: Date.now() };
      const deadline = remaining == null || paused ? undefined : Date.now() + remaining * 1000;
      this.prompts.set(id, Object.assign(entry, { prompt: message.prompt, deadline }));
    } else if (message.event === "prompt_closed") {
      this.prompts.get(message.prompt)?.closed.abort();
      this.prompts.delete(message.prompt);
    }
    this.#announce(message);
  }
}
