// One screen in pi's terminal, fitted to the pane.

import * as tui from "@mariozechner/pi-tui";

const TYPING_PAUSE_MS = 700;
// pi keeps these for its footer and the conversation, and cuts off what a dialog takes beyond the rest.
const PI_ROWS = 5;
// Two borders, the title, the hint and the line that says that there is more.
const FRAME_ROWS = 5;
const TOO_SMALL = { text: "Too small to answer. Enlarge the pane, or press Esc.", tone: "warning" };

/** How many rows of text, choices and hints go into `room`. Undefined if one of the first two does not. */
function squeeze(room, textRows, choices) {
  const needed = (page, listed, hint) => page + (page < textRows) + listed + hint;
  const steps = [
    [1, 1, 0],
    [1, 2, 0],
    [3, 2, 0],
    [3, 3, 0],
    [3, 3, 1],
  ];
  for (let listed = 4; listed <= choices; listed++) steps.push([3, listed, 1]);
  return steps
    .map(([page, listed, hint]) => [Math.min(page, textRows), Math.min(listed, choices), hint])
    .findLast((step) => needed(...step) <= room);
}

/** Scrolling text above a list of choices or a one-line field. */
export class Sheet {
  #top = 0;
  #page = 1;
  #chosen = 0;
  #fits = false;
  #requestSeen = false;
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

  /** Nothing is granted unless the request and the answer have been on screen. Until then, Enter reads on. */
  #confirm() {
    const { choices, field, back } = this.screen;
    const words = field ? [...field.words, this.field.getValue()] : (choices[this.#chosen]?.words ?? back);
    if (!this.#fits) return;
    if (!this.entry || field || this.#requestSeen || words[1] === "abort") this.done(words);
    else this.#top += this.#page;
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
    else if (is("confirm")) this.#confirm();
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
    if (this.wrapped?.width !== width) {
      // A request is the barred lines at the top. A confirmation has none, and all of it counts.
      const others = screen.lines.findIndex(({ text }) => !text.startsWith("│ "));
      const request = screen.lines.slice(0, others > 0 ? others : undefined).flatMap(wrap).length;
      this.wrapped = { width, request, rows: screen.lines.flatMap(wrap) };
    }
    const { rows, request } = this.wrapped;
    const title = wrap({ text: theme.bold(screen.title), tone: "accent" });
    const field = this.field?.render(width) ?? [];
    const choices = screen.choices.map(({ label }, index) => {
      const tone = this.#typing ? "dim" : index === this.#chosen ? "accent" : "text";
      return wrap({ text: `${index === this.#chosen ? "→" : " "} ${label}`, tone });
    });
    const hint = wrap({ text: this.#hint(), tone: "dim" });
    const turnTo = (page) => {
      this.#page = page;
      this.#top = Math.max(Math.min(this.#top, rows.length - page), 0);
      const end = Math.min(this.#top + page, rows.length);
      this.#requestSeen ||= end >= request;
      const more = `Lines ${this.#top + 1}–${end} of ${rows.length} · PgUp/PgDn for the rest`;
      const [note] = wrap({ text: rows.length > page ? more : "", tone: "warning" });
      return [rows.slice(this.#top, end), note];
    };

    const room = this.terminal.terminal.rows - PI_ROWS;
    const below = [...screen.pinned.flatMap(wrap), ...field, ...choices.flat()];
    const spare = room - FRAME_ROWS - below.length - (title.length + hint.length - 1);
    this.#fits = true;
    if (spare >= Math.min(rows.length, 3)) {
      const border = theme.fg(this.entry ? "warning" : "border", "─".repeat(width));
      return [border, ...title, ...turnTo(Math.max(spare, 1)).flat(), ...below, ...hint, border];
    }

    const pinned = [...screen.pinned.filter(({ tone }) => tone !== "muted").flatMap(wrap), ...field];
    const chosen = choices[this.#chosen] ?? [""];
    const fitted = squeeze(
      room - title.length - pinned.length - (chosen.length - 1),
      rows.length,
      choices.length,
    );
    this.#fits = fitted !== undefined;
    if (!fitted) return wrap(TOO_SMALL);
    const [page, listed, hints] = fitted;
    const [text, note] = turnTo(page);
    const first = Math.max(Math.min(this.#chosen - (listed >> 1), choices.length - listed), 0);
    const shown = choices
      .slice(first, first + listed)
      .flatMap((lines) => (lines === chosen ? lines : lines[0]));
    const place = listed < choices.length ? theme.fg("dim", `  ↕ ${this.#chosen + 1}/${choices.length}`) : "";
    title.push(tui.truncateToWidth(title.pop() + place, width));
    return [
      ...title,
      ...text,
      ...(rows.length > page ? [note] : []),
      ...pinned,
      ...shown,
      ...hint.slice(0, hints),
    ];
  }

  #hint() {
    const seconds = this.entry?.deadline && Math.max(Math.ceil((this.entry.deadline - Date.now()) / 1000), 0);
    const left = seconds && `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
    return [this.#typing ? "Keys count once you stop typing" : this.screen.hint, left]
      .filter(Boolean)
      .join(" · ");
  }

  invalidate() {
    this.wrapped = undefined;
  }

  dispose() {
    clearInterval(this.clock);
  }
}
