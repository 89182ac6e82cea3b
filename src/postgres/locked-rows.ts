import { expiryOf, type PlainRows, rowIfNew } from "../core/data/writes.ts";
import { tryRead } from "../core/errors.ts";
import { isOwnTable } from "../core/own-tables.ts";
import type { StoredIndex } from "../core/ports/ranges.ts";
import type { Key, Row, TableRef, Write } from "../core/ports/store.ts";
import { type Address, addressOf, addressParameters, idOf } from "./addresses.ts";
import { rowsOf } from "./connections.ts";
import { saveEntries } from "./index-entries.ts";
import { numbers, type Result, type Statement, texts } from "./pipeline.ts";

/** Stands in for a row that was missing, until the transaction writes or deletes that row. */
const PLACEHOLDER = "null";

interface Entry {
  readonly address: Address;
  readonly table: TableRef;
  readonly key: Key;
  isWritten?: true;
  /** The row as the commits applied so far leave it. */
  row: Row | undefined;
  /** What the table holds inside the transaction. */
  stored: Row | undefined;
  /** The text that `lock` inserts. It is unset if the row turns out to exist. */
  guess: string | undefined;
}

/** The rows of some commits, under lock in one transaction, so that `applyWrites` can judge them. */
export class LockedRows implements PlainRows {
  readonly #schema: string;
  readonly #byId = new Map<string, Entry>();
  readonly #mayBeIndexed: boolean;
  #indexes: readonly StoredIndex[] = [];

  constructor(schema: string, writes: readonly Write[]) {
    this.#schema = schema;
    this.#mayBeIndexed = writes.some(
      ({ table, change }) => change.kind !== "check" && !isOwnTable(table),
    );
    for (const write of writes) {
      const address = addressOf(write.table, write.key);
      const id = idOf(address);
      if (this.#byId.has(id)) continue;
      // A write that throws is refused later, by `applyWrites`, and alone.
      const stored = tryRead(() => rowIfNew(write));
      const guess = stored && JSON.stringify(stored);
      this.#byId.set(id, {
        address,
        table: write.table,
        key: write.key,
        row: undefined,
        stored,
        guess,
      });
    }
  }

  /** Every process locks in the same order, so that two commits cannot deadlock. */
  lock(waitMs: number): Statement[] {
    const entries = [...this.#byId.keys()].sort().map((id) => this.#byId.get(id) as Entry);
    const rows: Statement = [
      `select tbl, key, sort, value from ${this.#schema}.lock_rows($1, $2, $3, $4, $5, $6)`,
      ...addressParameters(entries.map(({ address }) => address)),
      texts(entries, ({ guess }) => guess ?? PLACEHOLDER),
      numbers(entries, ({ table, stored }) => expiryOf(table, stored)),
      waitMs,
    ];
    return this.#mayBeIndexed ? [[`select ${this.#schema}.stored_indexes()`], rows] : [rows];
  }

  /** Takes results that end with those of `lock`. */
  load(results: readonly Result[]): void {
    if (this.#mayBeIndexed)
      this.#indexes = rowsOf(results, -2).map(([definition]) => JSON.parse(definition as string));
    for (const [tbl, key, sort, text] of rowsOf(results, -1) as [
      string,
      string,
      string,
      string,
    ][]) {
      const entry = this.#byId.get(idOf({ tbl, key, sort })) as Entry;
      entry.row = JSON.parse(text);
      entry.stored = entry.row;
      entry.guess = undefined;
    }
  }

  has(table: TableRef, key: Key): boolean {
    return this.#byId.has(idOf(addressOf(table, key)));
  }

  read(table: TableRef, key: Key): Row | undefined {
    return this.#byId.get(idOf(addressOf(table, key)))?.row;
  }

  write(table: TableRef, key: Key, row: Row | undefined): void {
    Object.assign(this.#byId.get(idOf(addressOf(table, key))) as Entry, { row, isWritten: true });
  }

  /** What makes the table agree with `write`, if anything is needed. */
  save(): Statement[] {
    const changed = [...this.#byId.values()].filter(
      ({ row, stored, guess }) =>
        !row || (row !== stored && (!guess || JSON.stringify(row) !== guess)),
    );
    const written = [...this.#byId.values()].filter(({ isWritten }) => isWritten);
    const entries = saveEntries(this.#schema, this.#indexes, written);
    if (changed.length === 0) return entries;
    return [
      ...entries,
      [
        `select ${this.#schema}.save_rows($1, $2, $3, $4, $5)`,
        ...addressParameters(changed.map(({ address }) => address)),
        texts(changed, ({ row }) => (row ? JSON.stringify(row) : null)),
        numbers(changed, ({ table, row }) => expiryOf(table, row)),
      ],
    ];
  }
}
