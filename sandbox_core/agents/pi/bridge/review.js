// Automatic review with one of pi's models, whose keys stay inside pi.

export async function complete(ctx, { model: name, system, text }) {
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
