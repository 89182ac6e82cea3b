import { Lookahead } from "../core/data/lookahead.ts";
import { keyOf, keyText, storedNameOf } from "../core/data/row.ts";
import { applyWrites, expiryOf, mismatchesOf, type PlainRows } from "../core/data/writes.ts";
import { hasCode, isOnceboxError } from "../core/errors.ts";
import { INVOKED, isOwnTable } from "../core/own-tables.ts";
import type { Subscription } from "../core/ports/backend.ts";
import type {
  Commit,
  Key,
  Mismatch,
  Reader,
  Row,
  Store,
  TableRef,
  Write,
} from "../core/ports/store.ts";
import { changesTimers } from "../core/timers.ts";
import { unavailable } from "./database.ts";
import type { Database } from "./driver.ts";
import type { GroupCommit } from "./group-commit.ts";
import { SqliteIndexes } from "./indexes.ts";
import {
  type PreparedCommit,
  prepareCommit,
  type RowColumns,
  toMismatches,
  type Unmatched,
} from "./prepared-commit.ts";
import type { SqliteQueue } from "./queue.ts";

/** Small, so that pruning never holds up other writes for long. */
const PRUNE_STEP = 500;
const INSERT_ROW = "INSERT INTO rows (tbl, key, row, expires_at) VALUES (?, ?, ?, ?)";

/** The store port on SQLite. Events fan out inside the commit, so no relay is needed. */
export class SqliteStore implements Store {
  readonly indexes: SqliteIndexes;
  readonly #db: Database;
  readonly #group: GroupCommit;
  readonly #queue: SqliteQueue;
  readonly #subscriptions: () => readonly Subscription[];
  readonly #sql;
  readonly #rows: PlainRows = { read: this.#read.bind(this), write: this.#write.bind(this) };
  readonly #lookahead = new Lookahead(this.#rows);
  /** For `Runtime.lookahead`. */
  readonly ahead: Reader = {
    get: async (table, key) => this.#readFrom(this.#lookahead, table, key),
  };

  constructor(
    group: GroupCommit,
    queue: SqliteQueue,
    subscriptions: () => readonly Subscription[],
  ) {
    const { db } = group;
    this.indexes = new SqliteIndexes(group);
    this.#db = db;
    this.#group = group;
    this.#queue = queue;
    this.#subscriptions = subscriptions;
    this.#sql = {
      get: db
        .prepare<[string, string], string>("SELECT row FROM rows WHERE tbl = ? AND key = ?")
        .pluck(),
      sample: db.prepare<[string], { key: string; row: string }>(
        "SELECT key, row FROM rows WHERE tbl = ? LIMIT 1",
      ),
      put: db.prepare(
        `${INSERT_ROW} ON CONFLICT DO UPDATE SET row = excluded.row, expires_at = excluded.expires_at`,
      ),
      add: db.prepare(`${INSERT_ROW} ON CONFLICT DO NOTHING`),
      delete: db.prepare("DELETE FROM rows WHERE tbl = ? AND key = ?"),
      dueTimers: db
        .prepare<[number, number], string>(
          "SELECT row FROM rows WHERE due_at <= ? ORDER BY due_at LIMIT ?",
        )
        .pluck(),
      anyExpired: db.prepare("SELECT 1 FROM rows WHERE expires_at <= ? LIMIT 1"),
      prune: db.prepare(
        `DELETE FROM rows WHERE rowid IN (SELECT rowid FROM rows WHERE expires_at <= ? LIMIT ${PRUNE_STEP})`,
      ),
    };
  }

  async get(table: TableRef, key: Key): Promise<Row | undefined> {
    const row = this.#readFrom(this.#rows, table, key);
    // A repeated command is answered from its record, with no commit that would notice a replaced file.
    if (row && table === INVOKED) this.#group.refuseIfReplaced();
    return row;
  }

  async commit(commit: Commit): Promise<readonly Mismatch[]> {
    const { writes } = commit;
    const leaveLookahead = () => this.#lookahead.remove(writes);
    try {
      this.#lookahead.add(writes);
      const prepared = prepareCommit(commit);
      const unmatched = await (this.#queue.thread?.commit(prepared, leaveLookahead) ??
        this.#group.run(() => {
          leaveLookahead();
          return this.apply(prepared);
        }));
      return toMismatches(commit, unmatched);
    } catch (error) {
      leaveLookahead();
      this.#queue.heads.forget();
      throw isOnceboxError(error) ? error : unavailable(this.#db, error);
    }
  }

  /** Call inside a group commit. */
  apply({ writes, record, events = [], ack }: PreparedCommit): Unmatched {
    const unmatched = record
      ? this.#applyWithRecord(writes, record)
      : placesOf(writes, applyWrites(this.#rows, writes));
    if (unmatched.length > 0) return unmatched;
    for (const event of events) this.#queue.enqueue(event, this.#subscriptions());
    if (changesTimers(writes)) this.#queue.heads.reportTimers();
    if (ack) this.#queue.finished.add(ack.message);
    ack?.onAccepted();
    return unmatched;
  }

  dueTimers(nowMs: number, limit: number): Row[] {
    return this.#sql.dueTimers.all(nowMs, limit).map((text) => JSON.parse(text));
  }

  /** Removes some expired rows, and tells whether there may be more. */
  async prune(nowMs: number): Promise<boolean> {
    const seconds = Math.floor(nowMs / 1000);
    if (!this.#sql.anyExpired.get(seconds)) return false;
    return this.#group.run(() => this.#sql.prune.run(seconds).changes === PRUNE_STEP);
  }

  /** Whether the table's rows, if it has any, were stored under the key that it declares now. */
  hasSameKey(table: TableRef): boolean {
    const sample = this.#sql.sample.get(storedNameOf(table));
    try {
      return !sample || keyText(table, keyOf(table, JSON.parse(sample.row))) === sample.key;
    } catch (error) {
      if (hasCode(error, "INVALID_VALUE")) return false;
      throw error;
    }
  }

  #applyWithRecord(writes: readonly Write[], record: RowColumns): Unmatched {
    const [tbl, key] = record;
    if (this.#sql.add.run(...record).changes === 0) {
      const found = JSON.parse(this.#sql.get.get(tbl, key) as string);
      return [...placesOf(writes, mismatchesOf(this.#rows, writes)), [writes.length, found]];
    }
    try {
      const mismatches = applyWrites(this.#rows, writes);
      if (mismatches.length > 0) this.#sql.delete.run(tbl, key);
      return placesOf(writes, mismatches);
    } catch (error) {
      // Any other error fails the whole transaction, which SQLite may have rolled back already.
      if (isOnceboxError(error)) this.#sql.delete.run(tbl, key);
      throw error;
    }
  }

  #readFrom(rows: Pick<PlainRows, "read">, table: TableRef, key: Key): Row | undefined {
    try {
      return rows.read(table, key);
    } catch (error) {
      throw unavailable(this.#db, error);
    }
  }

  #read(table: TableRef, key: Key): Row | undefined {
    const text = this.#sql.get.get(storedNameOf(table), keyText(table, key));
    return text === undefined ? undefined : JSON.parse(text);
  }

  #write(table: TableRef, key: Key, row: Row | undefined): void {
    const [name, text] = [storedNameOf(table), keyText(table, key)];
    if (!isOwnTable(table)) this.indexes.follow(name, text, row);
    if (row) this.#sql.put.run(name, text, JSON.stringify(row), expiryOf(table, row));
    else this.#sql.delete.run(name, text);
  }
}

function placesOf(writes: readonly Write[], mismatches: readonly Mismatch[]): Unmatched {
  return mismatches.map(({ write, found }) => [writes.indexOf(write), found]);
}
