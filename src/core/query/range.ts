// Turns the arguments of a query into a range, and a row into the cursor that continues after it.

import { getOwn, isPlainObject } from "../data/json.ts";
import { storedNameOf } from "../data/row.ts";
import { badUsage, invalidValue, overLimit, quote, tryRead } from "../errors.ts";
import { sha256 } from "../identity.ts";
import { MAX_PAGE_ROWS } from "../limits.ts";
import type { KeyValue, Range } from "../ports/ranges.ts";
import type { Key, KeySchema, Row, TableRef } from "../ports/store.ts";
import type { QueryOptions } from "../tx/tx.ts";
import {
  compareText,
  keyAttributes,
  lastWithPrefix,
  rowsInRange,
  sortText,
} from "./index-entries.ts";

const OPTIONS = ["index", "from", "to", "prefix", "reverse", "limit", "after"];

export interface Query {
  /** Unset when the bounds leave no room for any row. */
  readonly range: Range | undefined;
  readonly limit: number;
}

export function parseQuery(table: TableRef, key: unknown, options: QueryOptions = {}): Query {
  const subject = `The query of table "${table.name}"`;
  const refuse = (problem: string) => invalidValue(`${subject} ${problem}.`);
  if (!isPlainObject(options as unknown))
    throw refuse(`has ${quote(options)} for its options. Pass an object`);
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined)
    throw refuse(`has the unknown option ${quote(unknown)}. The options are ${OPTIONS.join(", ")}`);

  const { index, reverse = false, limit = MAX_PAGE_ROWS, after } = options;
  if (typeof reverse !== "boolean")
    throw refuse(`has reverse ${quote(reverse)}. Pass true or false`);
  if (!(Number.isInteger(limit) && limit >= 1))
    throw refuse(`has limit ${quote(limit)}. Pass a whole number from 1 to ${MAX_PAGE_ROWS}`);
  if (limit > MAX_PAGE_ROWS)
    throw overLimit(
      `${subject} has limit ${limit}, and a page holds ${MAX_PAGE_ROWS} rows at most. Pass next as after, for the rest.`,
    );

  const keys = keysOf(table, index);
  const problem = keyAttributes(keys)[0]?.problemOf(key ?? null);
  if (problem) throw refuse(`takes a value of "${keys.key}", which ${problem}`);
  const bounds = boundsIn(keys, options, refuse);
  const range = bounds && {
    table,
    index,
    keys,
    key: key as KeyValue,
    ...bounds,
    reverse,
    after: undefined,
  };
  if (after === undefined) return { range, limit };
  const last = range && readCursor(range, after);
  if (last) return { range: { ...range, after: last }, limit };
  throw refuse(
    "has an after that did not come from this query. Pass the next of an earlier page, with the same key, index, bounds and direction",
  );
}

function keysOf(table: TableRef, index: string | undefined): KeySchema {
  const { name, sortKey, indexes = {} } = table;
  if (index === undefined && sortKey !== undefined) return table;
  if (index !== undefined && Object.hasOwn(indexes, index)) return indexes[index] as KeySchema;
  const names = Object.keys(indexes).map(quote).join(", ");
  const choices = names
    ? `Pass one of its indexes: ${names}`
    : "Declare one in the table's indexes";
  throw badUsage(
    index === undefined
      ? `Table "${name}" has no sort key, so a query needs an index. ${choices}, or use get.`
      : `Table "${name}" has no index ${quote(index)}. ${choices}.`,
  );
}

function boundsIn(
  keys: KeySchema,
  options: QueryOptions,
  refuse: (problem: string) => Error,
): Pick<Range, "from" | "to"> | undefined {
  const sortKey = keyAttributes(keys)[1];
  for (const name of ["from", "to", "prefix"] as const) {
    const value = options[name];
    if (value === undefined) continue;
    if (!sortKey) throw refuse(`has ${name}, but its index has no sort key. Leave ${name} out`);
    const isText = keys.sortKeyType !== "number";
    if (name === "prefix" && !isText)
      throw refuse(`has a prefix, but "${sortKey.name}" is a number. Use from and to`);
    const problem = !(isText && value === "") && sortKey.problemOf(value);
    if (problem) throw refuse(`has a ${name} that ${problem}`);
  }
  const { prefix } = options;
  const sorted = (...values: (KeyValue | undefined)[]) =>
    values.filter((value) => value !== undefined).sort(compareValues);
  // DynamoDB refuses an empty bound, and bounds that cross.
  const from = sorted(options.from === "" ? undefined : options.from, prefix || undefined).at(-1);
  const [to] = sorted(options.to, prefix ? lastWithPrefix(prefix) : undefined);
  const isEmpty =
    to === "" || (from !== undefined && to !== undefined && compareValues(from, to) > 0);
  return isEmpty ? undefined : { from, to };
}

function compareValues(left: KeyValue, right: KeyValue): number {
  return compareText(sortText(left), sortText(right));
}

/** The attributes that say where a row stands in a range. */
export function placeOf(range: Range, row: Row): Key {
  return Object.fromEntries(
    attributesOf(range).map(({ name }) => [name, getOwn(row, name)]),
  ) as Key;
}

export function cursorAfter(range: Range, row: Row): string {
  const parts = [fingerprintOf(range), placeOf(range, row)];
  return Buffer.from(JSON.stringify(parts)).toString("base64url");
}

/** A cursor may have been through a browser. An altered one can never reach outside its own range. */
function readCursor(range: Range, cursor: string): Key | undefined {
  return tryRead(() => {
    const [fingerprint, row] = JSON.parse(Buffer.from(cursor, "base64url").toString());
    const isValid =
      fingerprint === fingerprintOf(range) &&
      attributesOf(range).every(({ name, problemOf }) => !problemOf(getOwn(row, name))) &&
      rowsInRange(range, [row]).length > 0;
    return isValid ? placeOf(range, row) : undefined;
  });
}

function attributesOf({ table, keys }: Range) {
  return [...keyAttributes(table), ...keyAttributes(keys)];
}

function fingerprintOf({ table, index, key, from, to, reverse }: Range): string {
  const parts = [storedNameOf(table), index, key, from, to, reverse];
  return sha256(JSON.stringify(parts)).slice(0, 12);
}
