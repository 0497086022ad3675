// Keeps sandbox-runtime loaded, runs each command line that arrives, and prints its exit status.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [library, settings] = process.argv.slice(2);
const { SandboxManager } = await import(library);
await SandboxManager.initialize(JSON.parse(readFileSync(settings, "utf8")));
for await (const line of createInterface({ input: process.stdin })) {
  const wrapped = await SandboxManager.wrapWithSandbox(JSON.parse(line));
  const { status } = spawnSync(wrapped, { shell: true, stdio: ["ignore", "ignore", "inherit"] });
  SandboxManager.cleanupAfterCommand();
  process.stdout.write(`${status}\n`);
}
await SandboxManager.reset();
