// Which of the user's timeouts apply to a handler's SQL, and which to oncebox's own writes.
import { createApp } from "oncebox";
import { expect, it } from "vitest";
import { migrationSql } from "../../src/postgres/migrations.ts";
import { gate } from "../support/gate.ts";
import { newDatabase } from "./support/database.ts";
import { ledgerApp } from "./support/ledger.ts";
import { expectWaiters, whileLocked } from "./support/locks.ts";

async function impatientDatabase() {
  const db = await newDatabase(migrationSql("oncebox"));
  await db.query(`alter database ${db.name} set lock_timeout = 1`);
  return {
    ...db,
    whileLocked: (table, work) =>
      whileLocked(db, `lock oncebox.${table} in exclusive mode`, 1, work),
  };
}

const errorsOf = (...engines) => engines.flatMap(({ logs }) => logs).filter(({ err }) => err);

it("a start, an emit and a dequeue wait for their locks", async () => {
  const db = await impatientDatabase();
  const seen = [];
  const shop = () => ledgerApp(({ id }) => void seen.push(id)).app;
  // The first process names the app, and each one announces itself.
  const first = await db.whileLocked("app", () => db.start(shop()));
  await first.stop();
  const publisher = createApp("shop");
  publisher.event("placed");
  const second = await db.whileLocked("app", () => db.start(publisher));
  await db.whileLocked("events", () => second.emit("placed", { id: "a" }));
  await second.stop();
  const third = await db.whileLocked("messages", () => db.start(shop()));
  await db.idle();
  expect(seen).toEqual(["a"]);
  expect(errorsOf(first, second, third)).toEqual([]);
});

it("a handler keeps the setting, and its commit waits for its locks", async () => {
  const db = await impatientDatabase();
  const handler = gate();
  const seen = [];
  const { app } = ledgerApp(async ({ client }) => {
    seen.push((await client.query("show lock_timeout")).rows[0].lock_timeout);
    await handler.pass();
  });
  const engine = await db.start(app);
  await engine.emit("placed", { id: "a" });
  await handler.reached;
  await whileLocked(db, "select from oncebox.messages for update", 1, handler.open);
  await db.idle();
  expect(seen).toEqual(["1ms"]);
  expect(errorsOf(engine)).toEqual([]);
});

it("a repeat of a command waits for the run that is under way", async () => {
  const db = await impatientDatabase();
  const handler = gate();
  let runs = 0;
  const shop = () => ledgerApp(() => handler.pass().then(() => ++runs)).app;
  const engines = [await db.start(shop()), await db.start(shop())];
  const invoke = (engine) => engine.invoke("book-now", "a", { key: "k" });
  const first = invoke(engines[0]);
  await handler.reached;
  const answers = [first, invoke(engines[1])];
  await Promise.all([...answers, expectWaiters(db, 1).finally(handler.open)]);
  expect(await Promise.all(answers)).toEqual([1, 1]);
});

it.each([
  ["0", "9s"],
  ["4s", "4s"],
])(
  "with timeouts of %s, a handler gets %s for a statement, and its own idle limit",
  async (set, limit) => {
    const db = await newDatabase();
    const names = ["statement_timeout", "idle_in_transaction_session_timeout"];
    for (const name of names) await db.query(`alter database ${db.name} set ${name} = '${set}'`);
    const text = "select current_setting($1), current_setting($2)";
    const { app } = ledgerApp(
      async ({ client }) => (await client.query({ text, values: names, rowMode: "array" })).rows[0],
      { timeoutMs: 7000 },
    );
    expect(await (await db.start(app)).invoke("book-now", "")).toEqual([limit, "9s"]);
  },
);
