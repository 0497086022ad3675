// Dialogs. The session describes each screen, and each choice names the words to send back.

import { Sheet } from "./sheet.js";

export const inTerminal = (ctx) => (ctx.mode ? ctx.mode === "tui" : ctx.hasUI && process.stdin.isTTY);

/** As the panel does it. The text holds nothing of the agent's. */
export function notifyDesktop(action) {
  const { SANDGATE_NOTIFY = "", TERM = "", TMUX, VTE_VERSION } = process.env;
  if (/^\s*(0|off|false|no)\s*$/i.test(SANDGATE_NOTIFY)) return;
  const [title, text] = ["Sandgate: pi waits", `Answer its ${action} request`];
  const code =
    VTE_VERSION || /^(foot|rxvt)/.test(TERM)
      ? `\x1b]777;notify;${title};${text}\x07`
      : `\x1b]9;${title}. ${text}\x07`;
  process.stdout.write(TMUX ? `\x1bPtmux;\x1b${code}\x1b\\` : code);
}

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
  // A client that dismisses every dialog must not take the prompt away from the panel.
  if (label === undefined && entry?.prompt.watched && screen.back[1] === "abort") return undefined;
  return screen.choices.find((choice) => choice.label === label)?.words ?? screen.back;
}
