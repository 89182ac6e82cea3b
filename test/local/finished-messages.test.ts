import { expect, it } from "vitest";
import { query } from "../support/inspect.ts";
import { openSqliteStore } from "../support/sqlite-store.ts";

const ORDERED = [{ queue: "q", pattern: "*", except: [], ordered: true }];

/** Each event's order key is the first letter of its id. The first of each key is leased. */
async function withLeases(...ids) {
  const opened = await openSqliteStore([], undefined, ORDERED);
  const { store, queue, file } = opened;
  const time = "2030-01-01T00:00:00.000Z";
  const events = ids.map((id) => ({ id, source: "s", type: "t", time, raw: "1", orderKey: id[0] }));
  await store.commit({ writes: [], events });
  async function dequeue() {
    const got = [];
    const admit = (message) => got.push(message) > 0;
    await queue.dequeue(() => [{ queue: "q", state: "waiting", count: 10, admit }], 1000);
    return got;
  }
  return {
    ...opened,
    dequeue,
    leased: await dequeue(),
    finish: (message) => store.commit({ writes: [], ack: { message, onAccepted() {} } }),
    left: () => query(file, "SELECT id FROM events ORDER BY id").map(({ id }) => id),
  };
}

it("a dequeue gets the next message of a key that was finished in the same transaction", async () => {
  const { leased, finish, dequeue, left } = await withLeases("a1", "a2", "b1", "b2");
  const [next] = await Promise.all([leased.map(finish), dequeue()].flat().reverse());
  expect(next.map(({ event }) => event.id)).toEqual(["a2", "b2"]);
  expect(left()).toEqual(["a2", "b2"]);
});

it("a worker hears of that message although a nack has read the queue's head meanwhile", async () => {
  const { queue, leased, finish } = await withLeases("a1", "a2", "b1");
  const head = {};
  queue.heads.listener = { onChange: (_queue, change) => Object.assign(head, change) };
  const dead = { state: "dead", atMs: Date.now(), attempts: 1, crashes: 0 };
  await Promise.all([finish(leased[0]), queue.nack(leased[1], dead)]);
  expect(head.waitingDueMs).toBeLessThanOrEqual(Date.now());
});

it("a later transaction does not delete the message of one that failed", async () => {
  const { group, leased, finish, left } = await withLeases("a1", "b1");
  const failing = () => {
    throw new Error("The disk is full.");
  };
  const results = await Promise.allSettled([finish(leased[0]), group.run(failing)]);
  expect(results.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  await finish(leased[1]);
  expect(left()).toEqual(["a1"]);
});
