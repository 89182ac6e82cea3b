// The console stays true while the app, its file and other operators change things under it.
import { copyFileSync, rmSync } from "node:fs";
import { expect, it } from "vitest";
import { APP, failing, runShop } from "../console/harness.ts";
import { seedDeadLetters } from "../support/dead-letters.ts";
import { query } from "../support/inspect.ts";
import { cli } from "../support/processes.ts";
import { useChromium } from "./chromium.ts";
import { button, confirmSettle, dialog, focused, textOf, traceId } from "./page.ts";

const DEAD_LETTERS = "SELECT event FROM messages WHERE state = 'dead'";

const open = useChromium();
const dispute = (id) => ({ id, type: "disputed", fails: { refund: "The bank hung up." } });
const badge = (page) => page.locator(".top .badge");
const timesShown = async (within, text) => (await within.textContent()).split(text).length - 1;

async function operate({ db }, command, ...args) {
  const { code, stdout, stderr } = await cli([command, APP, "--db", db, ...args]);
  expect(code, stderr).toBe(0);
  return stdout;
}

async function openSettle(shop, id, finding) {
  const page = await open(shop.console);
  await traceId(page, id);
  await button(page, "Settle…").click();
  await page.getByRole("radio", { name: finding }).check();
  return page;
}

it.each(["SIGTERM", "SIGKILL"])("says that nothing is running after %s", async (signal) => {
  const shop = await runShop();
  const page = await open(shop.console);
  await textOf(badge(page)).toBe("Live");
  await shop.server.kill(signal);
  await textOf(badge(page)).toBe("Nothing is running");
  await textOf(page.getByRole("alert")).toContain("Nothing is running on this database.");

  await shop.restart();
  await textOf(badge(page)).toBe("Live");
  expect(await page.getByRole("alert").count()).toBe(0);
});

it("refuses a verdict from a second tab once the event has run again", async () => {
  const shop = await runShop();
  await shop.pay(dispute("d1"));
  const first = await openSettle(shop, "d1", /did not happen/);
  const second = await openSettle(shop, "d1", /did not happen/);
  // It is refused for as long as the failed attempt's lease lasts.
  await expect.poll(() => confirmSettle(first)).toBe(200);
  await shop.idle();

  shop.fix();
  expect(await confirmSettle(second)).toBe(409);
  await textOf(second.getByRole("alert")).toContain("has run again since you looked at it");
  await shop.idle();
  expect(shop.ledger()).toEqual([]);
});

it("gives no verdict, and settles nothing, once the app runs with another guarantee", async () => {
  const shop = await runShop();
  await shop.pay(failing("p1"), dispute("d1"));
  const settling = await openSettle(shop, "d1", /It happened/);
  const page = await open(shop.console);
  const drawer = await traceId(page, "p1");
  await textOf(drawer).toContain("safe to redrive");

  await shop.server.kill("SIGTERM");
  const changed = await shop.restart({ CREDIT_GUARANTEE: "claimed" });
  await textOf(badge(page)).toBe("Out of date");
  await button(drawer, "Redrive…").click();
  await textOf(dialog(page, "Redrive from credit")).toContain("Safety unknown");
  expect(await page.locator("body").textContent()).not.toMatch(/safe to redrive|atomic/i);

  await changed.kill("SIGTERM");
  await textOf(badge(page)).toBe("Nothing is running");
  expect(await confirmSettle(settling)).toBe(409);
  await textOf(dialog(settling, "Settle an event")).toMatch(/Nothing was settled.*Restart/);
  await textOf(settling.locator("dialog.drawer")).toMatch(/refund dead.*Redrive…Discard…/);
});

it("tells what happened to an event that no queue took, or that was discarded", async () => {
  const shop = await runShop();
  await shop.pay({ id: "n1", type: "noted" }, dispute("d1"), { id: "p1", audited: true });
  await operate(shop, "discard", "refund", "--id", "d1");
  const page = await open(shop.console);
  for (const [id, story] of [
    ["n1", /payments\.noted ?dropped.*No queue subscribed to its type when it arrived/],
    ["d1", /refund discarded 1 attempt.*An operator discarded.*may have had its effect/],
    ["p1", /credit done.*order\.audited.*No queue subscribes to its type/],
    ["nobody", /Nothing is known.*may not have arrived/],
  ]) {
    await textOf(await traceId(page, id)).toMatch(story);
    await button(page, "Close").click();
  }
});

it("shows the current file after the database is deleted, and after it is restored", async () => {
  const [shop, other] = [await runShop(), await runShop()];
  await other.pay(failing("b1", "From the backup."));
  for (const running of [other.console, other.server]) await running.kill("SIGTERM");
  await shop.pay(failing("p1", "From the first file."));
  const page = await open(shop.console);
  await button(page, "Discard…").click();
  await button(page, "Discard 1").waitFor();

  await shop.server.kill("SIGTERM");
  for (const suffix of ["", "-wal", "-shm"]) rmSync(shop.db + suffix, { force: true });
  await textOf(page.locator("main")).toContain("There is no database at");
  copyFileSync(other.db, shop.db);
  await textOf(page.locator("main")).toContain("From the backup.");
  expect(await page.locator("main").textContent()).not.toContain("first file");

  await button(page, "Discard 1").click();
  await textOf(dialog(page, "Discard from credit")).toContain("This preview is used or unknown");
  expect(await operate(shop, "dead", "credit")).toContain("b1");
});

it("shows current counts and letters after a redriven group dies again", async () => {
  const shop = await runShop();
  await shop.pay(failing("p1"), failing("p2"));
  const page = await open(shop.console);
  await page.getByRole("button", { name: /answered 503/ }).click();
  const failedAt = () => page.locator(".letters time").first().getAttribute("datetime");
  const before = await failedAt();
  // A page that saw no dead letter in between would show the group closed, so its reads wait.
  const diedAgain = page
    .route("**", (route) => diedAgain.then(() => route.continue()))
    .then(() => operate(shop, "redrive", "credit"))
    .then(() => expect.poll(() => query(shop.db, DEAD_LETTERS)).toHaveLength(2));
  await diedAgain;
  await expect.poll(async () => (await failedAt()) > before).toBe(true);

  // With nothing running, the letters stay where the redrive puts them.
  await shop.server.kill("SIGTERM");
  await button(page, "Redrive…").click();
  const prompt = dialog(page, "Redrive from credit");
  await button(prompt, "Redrive 2").waitFor();
  await button(prompt, "Redrive 2").click();
  const firstCounts = await page.waitForFunction(
    () => /The queue now has.*?dead/.exec(document.body.textContent)?.[0],
  );
  expect(await firstCounts.jsonValue()).toBe("The queue now has 2 waiting, 0 in flight and 0 dead");
  await textOf(prompt).toContain("the messages wait until the app starts");
});

it("follows an event in its drawer, from before it arrives until someone else redrives it", async () => {
  const shop = await runShop();
  const drawer = await traceId(await open(shop.console), "p1");
  await textOf(drawer).toContain("Nothing is known");
  await shop.pay(failing("p1"));
  await textOf(drawer).toContain("credit dead");
  shop.fix();
  await operate(shop, "redrive", "credit");
  await textOf(drawer).toMatch(/credit done.*ship done/);
});

it("gives up on a suspended console, and says that the outcome is unknown", async () => {
  const shop = await runShop();
  await shop.pay(failing("p1"), dispute("d1"));
  const settling = await openSettle(shop, "d1", /It happened/);
  const discarding = await open(shop.console);
  await button(discarding, "Discard…").first().click();
  await button(discarding, "Discard 1").waitFor();

  shop.console.child.kill("SIGSTOP");
  await button(discarding, "Discard 1").click();
  await button(settling, "Settle").click();
  for (const page of [discarding, settling]) {
    const prompt = page.locator("dialog.prompt");
    await textOf(prompt).toContain("The outcome is unknown.");
    await page.keyboard.press("Escape");
    await expect.poll(() => prompt.count()).toBe(0);
  }
  shop.console.child.kill("SIGCONT");
  await textOf(badge(discarding)).toBe("Live");
});

it("finds an id with spaces, and one that was pasted with spaces around it", async () => {
  const shop = await runShop();
  await shop.pay(failing(" a  b "), failing("p1"));
  const page = await open(shop.console);
  for (const [typed, id] of [
    [" a  b ", " a  b "],
    [" p1 ", "p1"],
  ]) {
    const drawer = await traceId(page, typed);
    await textOf(drawer).toContain("credit dead");
    expect(await drawer.locator("h2 code").innerText()).toBe(id);
    await button(page, "Close").click();
  }
});

it("says an error once: in a preview, on a page whose server has gone, and in the log", async () => {
  const shop = await runShop();
  for (const queue of ["credit", "ship"])
    seedDeadLetters(shop.db, { queue, count: 3, errorOf: () => "The ledger is closed." });
  const page = await open(shop.console);
  await button(page, "Redrive…").first().click();
  await button(page, "Redrive 3").waitFor();
  expect(await timesShown(page.locator("dialog"), "The ledger is closed.")).toBe(1);
  await button(page, "Cancel").click();

  await shop.server.kill("SIGTERM");
  for (const suffix of ["", "-wal", "-shm"]) rmSync(shop.db + suffix, { force: true });
  await textOf(badge(page)).toBe("Not updating");
  const letters = page.waitForResponse("**/api/letters");
  await page.locator(".opener").first().click();
  await letters;
  await page.waitForResponse("**/api/overview");
  expect(await timesShown(page.locator("main"), "There is no database")).toBe(1);
  const { stderr } = await shop.console.kill("SIGTERM");
  expect(stderr.split("\n").filter((line) => line.includes("There is no database"))).toHaveLength(
    1,
  );
});

it("gives an event a link, which outlasts a reload and opens in another tab", async () => {
  const shop = await runShop();
  const id = "a&b #1+\u001b";
  await shop.pay(failing(id));
  const page = await open(shop.console, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.locator(".opener").click();
  await page.locator(".letters .link").click();
  const drawer = page.locator("dialog.drawer");
  await page.reload();
  await textOf(drawer).toContain("credit dead");
  await button(drawer, "Copy link").click();
  await textOf(drawer).toContain("Copied");

  const url = await page.evaluate(() => navigator.clipboard.readText());
  const other = await open({ ...shop.console, url });
  await textOf(other.locator("dialog.drawer")).toContain("credit dead");
  expect([other.url(), other.url().includes(shop.console.token)]).toEqual([page.url(), false]);
  await page.goBack();
  await expect.poll(() => drawer.count()).toBe(0);
});

it("keeps the focus when the button that had it goes with its dead letters", async () => {
  const shop = await runShop();
  await shop.pay(failing("p1"), failing("p2", "No such customer."));
  const page = await open(shop.console);
  const drawer = await traceId(page, "p1");
  await button(drawer, "Discard…").focus();
  await operate(shop, "discard", "credit", "--id", "p1");
  await expect.poll(() => focused(page)).toBe("Event p1");
  await page.keyboard.press("Escape");

  // The prompt closes before the page learns that the group has gone.
  await expect.poll(() => page.locator(".group").count()).toBe(1);
  await button(page, "Discard…").click();
  await button(page, "Discard 1").waitFor();
  const held = [];
  await page.route(/api\/(overview|groups)/, (route) => held.push(route));
  await button(page, "Discard 1").click();
  await button(page, "Done").click();
  await expect.poll(() => focused(page)).toBe("Discard…");
  await page.route(/api\/(overview|groups)/, (route) => route.continue());
  for (const route of held) await route.continue();
  await expect.poll(() => focused(page)).toBe("Dead letters, by error");
});
