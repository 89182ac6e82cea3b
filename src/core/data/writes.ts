import { isDeepStrictEqual } from "../builtins.ts";
import type { Key, Mismatch, Row, TableRef, Write } from "../ports/store.ts";
import { assign, DIGITS, digitsOf } from "./digits.ts";
import { getOwn } from "./json.ts";
import { addedSince, checkRowSize, VERSION, versionOf, withDigits } from "./row.ts";
import { applyUpdate } from "./update.ts";

/** The rows of a store that has no conditions of its own. Nothing else may write during a call. */
export interface PlainRows {
  read(table: TableRef, key: Key): Row | undefined;
  /** Without a row, it deletes. */
  write(table: TableRef, key: Key, row: Row | undefined): void;
}

/** Makes every write, or none. All checks come before the first write, so nothing needs undoing. */
export function applyWrites(rows: PlainRows, writes: readonly Write[]): Mismatch[] {
  const checked = readFor(rows, writes);
  const mismatches = checked.filter(isMismatch);
  if (mismatches.length > 0) return mismatches;

  const planned = checked.map(({ write, found }) => ({ write, row: nextRow(write, found) }));
  for (const { write, row } of planned) {
    if (write.change.kind !== "check") rows.write(write.table, write.key, row);
  }
  return [];
}

/** The checks of `applyWrites` alone. */
export function mismatchesOf(rows: PlainRows, writes: readonly Write[]): Mismatch[] {
  return readFor(rows, writes).filter(isMismatch);
}

/** The row that a put or an update stores where there is none. */
export function rowIfNew(write: Write): Row | undefined {
  let stored: Row | undefined;
  if (write.change.kind === "put" || write.change.kind === "update")
    applyWrites(
      {
        read: () => undefined,
        write: (_table, _key, row) => {
          stored = row;
        },
      },
      [write],
    );
  return stored;
}

/** In whole epoch seconds. */
export function expiryOf({ ttl }: TableRef, row: Row | undefined): number | null {
  const seconds = ttl && row?.[ttl];
  return typeof seconds === "number" ? Math.ceil(seconds) : null;
}

function readFor(rows: PlainRows, writes: readonly Write[]): Mismatch[] {
  return writes.map((write) => {
    const needsRow = write.expect !== undefined || write.change.kind === "update";
    return { write, found: needsRow ? rows.read(write.table, write.key) : undefined };
  });
}

function isMismatch({ write, found }: Mismatch): boolean {
  return !isAsExpected(write, found);
}

function isAsExpected({ change, expect }: Write, found: Row | undefined): boolean {
  if (expect === undefined) return true;
  if (expect === "absent" || !found) return expect === "absent" && !found;
  // The handler decided to delete a row that did not have these attributes.
  if (change.kind === "delete" && addedSince(expect, found).length > 0) return false;
  return Object.entries(expect).every(([name, value]) =>
    isDeepStrictEqual(getOwn(found, name), value),
  );
}

function nextRow({ table, key, change, expect }: Write, found: Row | undefined): Row | undefined {
  const current = withDigits(found ?? key);
  let row: Row;
  if (change.kind === "update") row = applyUpdate(table, current, change.update);
  else if (change.kind === "put") {
    const added = addedSince(expect, found);
    if (added.length === 0) return storable(change.row);
    row = assign({ ...change.row }, current, added);
  } else return undefined;
  checkRowSize(table, row);
  return storable(row);
}

/** The row as plain JSON. `withDigits` is the inverse. */
function storable(row: Row): Row {
  if (!Object.hasOwn(row, DIGITS)) return row;
  const entries = Object.entries(row);
  const exact = entries.flatMap(([name]) => {
    const digits = digitsOf(row, name);
    return digits ? [[name, digits]] : [];
  });
  const version = versionOf(row) ?? null;
  const stamp = exact.length > 0 ? [version, Object.fromEntries(exact)] : version;
  return { ...Object.fromEntries(entries), [VERSION]: stamp };
}
