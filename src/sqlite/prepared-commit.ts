import { keyText } from "../core/data/row.ts";
import { expiryOf, rowIfNew } from "../core/data/writes.ts";
import { isOwnTable, TIMERS } from "../core/own-tables.ts";
import type { Commit, Key, Mismatch, Row, TableRef, Write } from "../core/ports/store.ts";

export type RowColumns = [tbl: string, key: string, row: string, expiresAt: number | null];

/** Most commits end in a new dedupe record. It is inserted with no read, and the writer thread never parses it. */
export interface PreparedCommit extends Pick<Commit, "writes" | "events" | "ack"> {
  /** It comes after `writes`, and expects no row. */
  readonly record: RowColumns | undefined;
}

/** Mismatches, by the write's place in its commit. */
export type Unmatched = [write: number, found: Row | undefined][];

export function prepareCommit({ writes, events, ack }: Commit): PreparedCommit {
  const last = writes.at(-1);
  if (!last || !isNewRecord(last)) return { writes, events, ack, record: undefined };
  const record = toRowColumns(last.table, last.key, rowIfNew(last) as Row);
  return { writes: writes.slice(0, -1), events, ack, record };
}

export function toMismatches({ writes }: Commit, unmatched: Unmatched): Mismatch[] {
  return unmatched.map(([index, found]) => ({ write: writes[index] as Write, found }));
}

export function toRowColumns(table: TableRef, key: Key, row: Row): RowColumns {
  return [storedNameOf(table), keyText(table, key), JSON.stringify(row), expiryOf(table, row)];
}

export function storedNameOf({ name, storedName = name }: TableRef): string {
  return storedName;
}

function isNewRecord({ table, change, expect }: Write): boolean {
  const isRecord = isOwnTable(table) && table.name !== TIMERS.name;
  return isRecord && change.kind === "put" && expect === "absent";
}
