import { keyText, storedNameOf } from "../core/data/row.ts";
import { expiryOf, rowIfNew } from "../core/data/writes.ts";
import { isOwnTable, TIMERS } from "../core/own-tables.ts";
import type { Commit, Mismatch, Row, Write } from "../core/ports/store.ts";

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
  return { writes: writes.slice(0, -1), events, ack, record: toRowColumns(last) };
}

export function toMismatches({ writes }: Commit, unmatched: Unmatched): Mismatch[] {
  return unmatched.map(([index, found]) => ({ write: writes[index] as Write, found }));
}

function toRowColumns(write: Write): RowColumns {
  const { table, key } = write;
  const row = rowIfNew(write);
  return [storedNameOf(table), keyText(table, key), JSON.stringify(row), expiryOf(table, row)];
}

function isNewRecord({ table, change, expect }: Write): boolean {
  const isRecord = isOwnTable(table) && table.name !== TIMERS.name;
  return isRecord && change.kind === "put" && expect === "absent";
}
