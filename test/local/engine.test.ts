import Database from "better-sqlite3";
import { createApp, RetryAfter } from "oncebox";
import { json } from "oncebox/senders";
import * as v from "valibot";
import { describe, expect, it, vi } from "vitest";
import { startEngine } from "../support/engine.ts";
import { tempDb } from "../support/files.ts";
import { gate } from "../support/gate.ts";
import { hookApp } from "../support/hook-app.ts";
import { query } from "../support/inspect.ts";

const count = (db, table) => query(db, `SELECT count(*) AS n FROM ${table}`)[0].n;

describe("the embedded engine", () => {
  it("carries a command's event through a chain of consumers, and with no history keeps nothing once they are done", async () => {
    const app = createApp("test", { historyDays: 0 });
    const lines = app.table("lines", { key: "order", sortKey: "line", sortKeyType: "number" });
    const placed = app.event(
      "order.placed",
      v.object({ total: v.pipe(v.string(), v.transform(Number)) }),
    );
    const billed = app.event("order.billed");
    const place = app.command("place", {
      uses: [placed],
      handle: (total, tx) => tx.emit(placed, { total }, { previous: { total: "1" } }),
    });
    app.consumer("bill", {
      on: [placed],
      guarantee: "atomic",
      uses: [lines, billed],
      handle({ data }, tx) {
        tx.put(lines, { order: "o", line: 1, total: data.total });
        tx.emit(billed, 2 ** 60);
      },
    });
    const seen = [];
    app.consumer("audit", {
      from: app.queue("all", { on: ["order.*"] }),
      guarantee: "claimed",
      handle: (event) => seen.push(event),
    });

    const engine = await startEngine(app);
    await engine.invoke(place, "12");
    await engine.idle();
    expect(engine.rows("lines")).toEqual([{ order: "o", line: 1, total: 12 }]);
    expect(seen).toMatchObject([
      { source: "place", type: "order.placed", data: { total: 12 }, previous: { total: "1" } },
      { source: "bill", type: "order.billed", data: 2 ** 60 },
    ]);
    expect(count(engine.db, "events")).toBe(0);
  });

  it("sends a webhook with `to` to that queue alone, and keeps what has no consumer", async () => {
    const app = createApp("test");
    app.webhook("hook", { path: "/hook", sender: json(), to: app.queue("direct") });
    app.queue("others", { on: [app.event("x"), "*"] });
    const engine = await startEngine(app);
    await engine.post("/hook", { id: "a" });
    expect(engine.messages()).toMatchObject([{ id: "a", queue: "direct", state: "waiting" }]);
  });

  it("retries one consumer up to its limit, and the other goes on", async () => {
    const attempts = [];
    const fails = (event) => {
      attempts.push(event.attempt);
      throw event.attempt === 1 ? new RetryAfter(0.5) : new TypeError(`attempt ${event.attempt}`);
    };
    const works = vi.fn();
    const engine = await startEngine(
      hookApp({
        fails: { handle: fails, maxAttempts: 3, retryDelayMs: 5 },
        works: { handle: works },
      }),
    );
    await engine.post("/hook", { id: "a" });
    await engine.idle();
    expect([attempts, works.mock.calls.length]).toEqual([[1, 2, 3], 1]);
    expect(engine.messages()).toEqual([
      { id: "a", queue: "fails", state: "dead", attempts: 3, error: "TypeError: attempt 3" },
    ]);
    expect(engine.logs.filter(({ err }) => err).map(({ level }) => level)).toEqual([
      "warn",
      "warn",
      "error",
    ]);
  });

  it("does not run a retry before it is due, and a stuck event does not hold up others", async () => {
    const handle = vi.fn(({ id }) =>
      id === "slow" ? Promise.reject(new RetryAfter(3_600_000)) : undefined,
    );
    const engine = await startEngine(hookApp({ worker: { handle, concurrency: 1 } }));
    for (const id of ["slow", "quick"]) await engine.post("/hook", { id });
    await expect
      .poll(engine.messages)
      .toMatchObject([{ id: "slow", state: "waiting", attempts: 1 }]);
    expect(handle).toHaveBeenCalledTimes(2);
  });

  it("spends an attempt on a timeout, and frees the handler's place", async () => {
    const engine = await startEngine(
      hookApp({
        worker: {
          handle: () => new Promise(() => {}),
          timeoutMs: 20,
          maxAttempts: 2,
          retryDelayMs: 0,
          concurrency: 1,
        },
      }),
    );
    await engine.post("/hook", { id: "a" });
    await expect
      .poll(engine.messages)
      .toMatchObject([
        { state: "dead", attempts: 2, error: expect.stringContaining("timed out after 20 ms") },
      ]);
  });

  it.each([1, 3])("runs %i handlers at a time when told to, oldest first", async (concurrency) => {
    const open = gate();
    const order = [];
    let [running, most] = [0, 0];
    async function handle({ id }) {
      order.push(Number(id));
      most = Math.max(most, ++running);
      await open.pass();
      running--;
    }
    const engine = await startEngine(hookApp({ worker: { handle, concurrency } }));
    for (let id = 0; id < 10; id++) await engine.post("/hook", { id });
    expect(engine.messages().filter(({ state }) => state === "held")).toHaveLength(concurrency);
    open.open();
    await engine.idle();
    expect([most, order]).toEqual([concurrency, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]);
  });

  it("holds only so many large bodies at a time", async () => {
    const open = gate();
    const engine = await startEngine(hookApp({ worker: { handle: open.pass } }));
    for (let id = 0; id < 8; id++) await engine.post("/hook", { id, text: "x".repeat(4_000_000) });
    expect(engine.messages().filter(({ state }) => state === "held")).toHaveLength(5);
    open.open();
    await engine.idle();
  });

  it("prunes expired records in steps, and then takes a repeat for a new event", async () => {
    const handle = vi.fn();
    const engine = await startEngine(hookApp({ worker: { handle, retentionDays: 1 / 86_400 } }));
    await Promise.all(Array.from({ length: 600 }, (_, id) => engine.post("/hook", { id })));
    await engine.idle();
    await expect.poll(() => count(engine.db, "rows")).toBe(0);
    await engine.post("/hook", { id: 0 });
    await engine.idle();
    expect(handle).toHaveBeenCalledTimes(601);
  });

  it("warns once of a type that nothing subscribes to, and of another app's file", async () => {
    const { db, stop } = await startEngine(createApp("other"));
    await stop();
    const engine = await startEngine(hookApp({}), db);
    for (const id of "ab")
      expect((await engine.post("/hook", { id, type: "typo" })).status).toBe(202);
    expect(engine.logs.filter(({ level }) => level === "warn")).toMatchObject([
      { msg: expect.stringContaining('"other" made this file') },
      { type: "hook.typo" },
    ]);
  });

  it("warns one of two apps that are the first to use a file, at the same time", async () => {
    const { db, stop } = await startEngine(createApp("other"));
    await stop();
    new Database(db).exec("DELETE FROM app").close();
    const engines = await Promise.all(["a", "b"].map((name) => startEngine(createApp(name), db)));
    const [{ name }, ...others] = query(db, "SELECT name FROM app");
    expect(others).toEqual([]);
    expect(engines.flatMap(({ logs }) => logs).filter(({ level }) => level === "warn")).toEqual([
      expect.objectContaining({ msg: expect.stringContaining(`"${name}" made this file`) }),
    ]);
  });

  it("refuses to start without a secret, before it creates a file", async () => {
    const app = createApp("test");
    app.secret("NOT_SET_ANYWHERE");
    const db = tempDb();
    await expect(startEngine(app, db)).rejects.toThrow(
      "Set the environment variable NOT_SET_ANYWHERE",
    );
    expect(() => count(db, "rows")).toThrow("unable to open");
  });
});

describe("stop", () => {
  it("lets a running handler finish, and starts no other", async () => {
    const running = gate();
    const app = hookApp({ worker: { handle: running.pass, concurrency: 1 } });
    const nothing = app.command("nothing", { handle() {} });
    const engine = await startEngine(app);
    for (const id of "ab") await engine.post("/hook", { id });
    const stopped = engine.stop();
    await expect(engine.invoke(nothing, 1)).rejects.toMatchObject({ code: "STOPPED" });
    running.open();
    await stopped;
    expect(engine.messages()).toMatchObject([{ id: "b", state: "waiting", attempts: 0 }]);
  });

  it("cuts a handler short after the grace, and spends no attempt on it", async () => {
    const signals = [];
    const handle = (_event, tx) => new Promise(() => signals.push(tx.signal));
    const engine = await startEngine(hookApp({ worker: { handle, maxAttempts: 1 } }));
    await engine.post("/hook", { id: "a" });
    await expect.poll(() => signals.length).toBe(1);
    await engine.stop({ graceMs: 10 });
    expect(signals[0].aborted).toBe(true);
    expect(engine.messages()).toMatchObject([{ id: "a", state: "waiting", attempts: 0 }]);
  });
});

describe("a changed app", () => {
  it("opens its old file, reports messages left without a consumer, and can take them up", async () => {
    const first = await startEngine(hookApp({ old: { handle: () => new Promise(() => {}) } }));
    await first.post("/hook", { id: "a" });
    await first.stop({ graceMs: 0 });

    const handle = vi.fn();
    const renamed = await startEngine(hookApp({ renamed: { handle } }), first.db);
    await renamed.post("/hook", { id: "b" });
    // The old version may come back, so its queue still gets events.
    const waiting = (id) => ({ id, queue: "old", state: "waiting" });
    await expect.poll(renamed.messages).toMatchObject([waiting("a"), waiting("b")]);
    expect(renamed.logs).toContainEqual(
      expect.objectContaining({
        level: "warn",
        msg: expect.stringMatching(/"old" has no consumer.* 1 message.*renamedFrom: "old"/),
      }),
    );
    await renamed.stop();

    const app = hookApp({});
    app.consumer("rescue", { from: app.queue("old"), guarantee: "atomic", handle });
    await (await startEngine(app, first.db)).idle();
    expect(handle.mock.calls.map(([{ id }]) => id)).toEqual(["b", "a", "b"]);
  });

  it("is refused when a table with rows has another key", async () => {
    const withKey = (key) => {
      const app = createApp("test");
      const table = app.table("people", { key });
      app.command("add", { uses: [table], handle: (row, tx) => tx.put(table, row) });
      return app;
    };
    const first = await startEngine(withKey("id"));
    await first.invoke("add", { id: "1", email: "a@example.test" });
    await expect(startEngine(withKey("email"), first.db)).rejects.toThrow(
      /Table "people" has rows .* under another key/,
    );
  });
});
