#!/usr/bin/env node
// sandgate-browser: one page in headless Chromium, through the proxy that the environment names.
"use strict";

const USAGE = `usage: sandgate-browser text|html|links URL [SELECTOR]
       sandgate-browser screenshot URL FILE
       sandgate-browser eval URL EXPRESSION`;

// A connection may be waiting for the user's answer, so the caller's timeout is the one that counts.
const NO_TIMEOUT = { timeout: 0 };
const SETTLE_MS = 3000;
// Chromium reports each form to this host. Past the proxy there is no network, and so no prompt.
const AUTOFILL = "content-autofill.googleapis.com";

const actions = {
  text: (page, selector) => page.locator(selector ?? "body").first().innerText(),
  html: (page, selector) =>
    selector ? page.locator(selector).first().evaluate((node) => node.outerHTML) : page.content(),
  async links(page, selector) {
    const anchors = page.locator(selector ?? "body").locator("a[href]");
    const lines = await anchors.evaluateAll((all) =>
      all.map((a) => `${a.href}\t${a.innerText.replace(/\s+/g, " ").trim()}`),
    );
    return lines.join("\n");
  },
  async screenshot(page, path) {
    await page.screenshot({ path, type: "png" });
    return path;
  },
  eval: async (page, expression) => JSON.stringify(await page.evaluate(expression), null, 2) ?? "undefined",
};

function proxy() {
  if (!process.env.HTTPS_PROXY) return undefined;
  const { host, username, password } = new URL(process.env.HTTPS_PROXY);
  return { server: `http://${host}`, username, password, bypass: [process.env.NO_PROXY, AUTOFILL].filter(Boolean).join() };
}

async function main([action, url, argument, ...extra]) {
  const needsArgument = action === "screenshot" || action === "eval";
  if (!Object.hasOwn(actions, action) || !URL.canParse(url) || extra.length || (needsArgument && !argument)) {
    console.error(USAGE);
    return 2;
  }
  const browser = await require("playwright").chromium.launch({
    executablePath: process.env.CHROME_BIN,
    proxy: proxy(),
    // Chromium's own calls home would each become a prompt.
    args: ["--disable-quic", "--disable-domain-reliability", "--no-pings"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const response = await page.goto(url, NO_TIMEOUT);
    // Pages that poll never go idle, and are good enough as they stand.
    await page.waitForLoadState("networkidle", { timeout: SETTLE_MS }).catch(() => {});
    console.log(await actions[action](page, argument));
    if (response === null || response.status() < 400) return 0;
    console.error(`sandgate-browser: HTTP ${response.status()} from ${response.url()}`);
    return 1;
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2)).then(
  (status) => (process.exitCode = status),
  (error) => {
    console.error(`sandgate-browser: ${error.message.split("\n")[0]}`);
    process.exitCode = 1;
  },
);
