// Dialogs. The session describes each screen, and each choice names the words to send back.

import * as tui from "@mariozechner/pi-tui";

const TYPING_PAUSE_MS = 700;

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

export const inTerminal = (ctx) => (ctx.mode ? ctx.mode === "tui" : ctx.hasUI && process.stdin.isTTY);

/** Show one screen, and give the words that the user chose, or nothing if that was the last. */
export async function show(ctx, screen, entry) {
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
