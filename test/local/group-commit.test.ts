import Database from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { PROCESSED } from "../../src/core/own-tables.ts";
import { query } from "../support/inspect.ts";
import { openSqliteStore } from "../support/sqlite-store.ts";

const table = { name: "t", key: "id" };
const put = (id, expected, rest = {}) => ({
  writes: [{ table, key: { id }, change: { kind: "put", row: { id, ...rest } }, expect: expected }],
});
const stored = (file) => query(file, "SELECT key FROM rows ORDER BY key").map(({ key }) => key);

describe("group commit", () => {
  it("syncs in WAL mode, on a SQLite without the WAL-reset bug", async () => {
    const { db } = await openSqliteStore();
    expect([
      db.pragma("journal_mode", { simple: true }),
      db.pragma("synchronous", { simple: true }),
    ]).toEqual(["wal", 2]);
    const version = db.prepare("SELECT sqlite_version()").pluck().get();
    expect(version.localeCompare("3.51.3", "en", { numeric: true })).toBeGreaterThanOrEqual(0);
  });

  it("puts commits that arrive together in one transaction, and answers after it", async () => {
    const { store, group, file } = await openSqliteStore();
    const first = store.commit(put("a")).then(() => stored(file));
    store.commit(put("b"));
    const during = group.run(() => stored(file));
    expect([await during, await first]).toEqual([[], ["a", "b"]]);
  });

  it("fails a condition alone, judged after the earlier commits of its group", async () => {
    const { store, file } = await openSqliteStore();
    const results = await Promise.all(
      [put("a", "absent", { n: 1 }), put("a", "absent"), put("a", { n: 1 }), put("b")].map(
        (commit) => store.commit(commit),
      ),
    );
    expect(results.map((mismatches) => mismatches.length)).toEqual([0, 1, 0, 0]);
    expect(stored(file)).toEqual(["a", "b"]);
  });

  it("keeps no new record of a commit that is refused, and reports every mismatch", async () => {
    const { store, file } = await openSqliteStore();
    const withRecord = (id, { writes }) => ({
      writes: [...writes, { ...put(id, "absent").writes[0], table: PROCESSED }],
    });
    await store.commit(withRecord("first", put("a", undefined, { n: "text" })));

    const both = withRecord("first", put("a", "absent"));
    expect(await store.commit(both)).toEqual([
      { write: both.writes[0], found: { id: "a", n: "text" } },
      { write: both.writes[1], found: { id: "first" } },
    ]);
    expect(await store.commit(withRecord("first", put("b")))).toHaveLength(1);
    expect(await store.commit(withRecord("second", put("a", "absent")))).toHaveLength(1);
    const change = { kind: "update", update: { set: {}, add: { n: 1 }, remove: [] } };
    await expect(
      store.commit(withRecord("third", { writes: [{ table, key: { id: "a" }, change }] })),
    ).rejects.toMatchObject({ code: "INVALID_VALUE" });
    expect(stored(file)).toEqual(["a", "first"]);
  });

  it("fails all that shared a transaction with an I/O error, and then carries on", async () => {
    const { store, db, file } = await openSqliteStore();
    db.pragma(`max_page_count = ${db.pragma("page_count", { simple: true }) + 2}`);
    const results = await Promise.allSettled([
      store.commit(put("a")),
      store.commit(put("big", undefined, { text: "x".repeat(99_999) })),
    ]);
    expect(results.map(({ reason }) => [reason?.code, reason?.cause.code])).toEqual(
      Array(2).fill(["STORE_UNAVAILABLE", "SQLITE_FULL"]),
    );
    await store.commit(put("c"));
    expect(stored(file)).toEqual(["c"]);
  });

  it("undoes no record outside a transaction that SQLite has rolled back", async () => {
    const { store, db, file } = await openSqliteStore();
    const record = { ...put("record", "absent").writes[0], table: PROCESSED };
    await store.commit({ writes: [record] });
    db.pragma(`max_page_count = ${db.pragma("page_count", { simple: true }) + 2}`);
    const big = put("big", undefined, { text: "x".repeat(99_999) });
    const results = await Promise.allSettled([
      store.commit({ writes: [{ ...record, change: { kind: "delete" }, expect: undefined }] }),
      store.commit({ writes: [...big.writes, record] }),
    ]);
    expect(results.map(({ reason }) => reason?.cause.code)).toEqual(Array(2).fill("SQLITE_FULL"));
    expect(stored(file)).toEqual(["record"]);
  });

  it("waits for another process's lock without blocking this one", async () => {
    const { store, file } = await openSqliteStore();
    const rival = new Database(file);
    rival.exec("BEGIN IMMEDIATE");
    setTimeout(() => rival.close(), 100);
    expect(await store.commit(put("a"))).toEqual([]);
  });

  it("writes more commits than fit in one group", async () => {
    const { store, file } = await openSqliteStore();
    await Promise.all(Array.from({ length: 2500 }, (_, n) => store.commit(put(`r${n}`))));
    expect(stored(file)).toHaveLength(2500);
  });
});
