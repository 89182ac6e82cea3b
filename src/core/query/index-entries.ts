// Where a row stands in an index. Every part is text, whose byte order is DynamoDB's order.
import { getOwn } from "../data/json.ts";
import { keyProblem, storedNameOf } from "../data/row.ts";
import { sha256 } from "../identity.ts";
import { MAX_KEY_BYTES, MAX_SORT_KEY_BYTES } from "../limits.ts";
import type { KeyValue, Range, StoredIndex } from "../ports/ranges.ts";
import type { KeySchema, Row, TableRef } from "../ports/store.ts";

/** So that an entry fits in one of PostgreSQL's index entries. */
const MAX_TIE_BYTES = 128;

/** The tie is made of the row's own key. It is unique, and orders the rows that share a sort key. */
export type Position = readonly [sort: string, tie: string];

export interface IndexEntry {
  readonly key: string;
  readonly position: Position;
}

/** Numbers go by value, and strings by their UTF-8 bytes. */
export function sortText(value: KeyValue): string {
  if (typeof value === "string") return value;
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleBE(Math.abs(value));
  return value < 0
    ? `-${Buffer.from(bytes.map((byte) => ~byte)).toString("hex")}`
    : bytes.toString("hex");
}

/** JavaScript's own comparison goes by UTF-16 units, which puts an emoji before U+FFFF. */
export function compareText(left: string, right: string): number {
  return Buffer.compare(Buffer.from(left), Buffer.from(right));
}

export function comparePositions(left: Position, right: Position): number {
  return compareText(left[0], right[0]) || compareText(left[1], right[1]);
}

/** The greatest sort key that starts with `prefix`. It makes a prefix into a plain bound. */
export function lastWithPrefix(prefix: string): string {
  const room = MAX_SORT_KEY_BYTES - Buffer.byteLength(prefix);
  const lastOfSize = ["", "\x7f", "\u07ff", "\uffff"];
  return prefix + "\u{10ffff}".repeat(Math.floor(room / 4)) + lastOfSize[room % 4];
}

/** Each key attribute, with a check that says why DynamoDB would refuse a value for it. */
export function keyAttributes({ key, keyType, sortKey, sortKeyType }: KeySchema) {
  const attribute = (name: string, type = keyType, maxBytes = MAX_KEY_BYTES, option = "key") => ({
    name,
    problemOf: (value: unknown) => keyProblem(value, type ?? "string", maxBytes, option),
  });
  if (sortKey === undefined) return [attribute(key)];
  return [
    attribute(key),
    attribute(sortKey, sortKeyType ?? "string", MAX_SORT_KEY_BYTES, "sortKey"),
  ];
}

export function tieOf({ key, sortKey }: KeySchema, row: Row): string {
  const parts = (sortKey === undefined ? [key] : [key, sortKey]).map((name) =>
    sortText(row[name] as KeyValue),
  );
  const text = parts.join("\0");
  if (Buffer.byteLength(text) <= MAX_TIE_BYTES && !parts[0]?.includes("\0")) return text;
  return text.slice(0, MAX_TIE_BYTES / 4).toWellFormed() + sha256(JSON.stringify(parts));
}

/** A row that lacks one of the index's keys, or has it in another type, is not in the index. */
export function entryOf(
  { table, keys }: Omit<StoredIndex, "id">,
  row: Row,
): IndexEntry | undefined {
  if (keyAttributes(keys).some(({ name, problemOf }) => problemOf(getOwn(row, name))))
    return undefined;
  return { key: String(row[keys.key]), position: positionOf({ table, keys }, row) };
}

export function positionOf({ table, keys }: Omit<StoredIndex, "id">, row: Row): Position {
  const sort = keys.sortKey === undefined ? "" : sortText(row[keys.sortKey] as KeyValue);
  return [sort, tieOf(table, row)];
}

/** The positions that a range lies strictly between. No row has an empty tie. */
export function boundsOf(range: Range): { readonly low: Position; readonly high: Position } {
  const { from = "", to = lastWithPrefix(""), after, reverse } = range;
  const low: Position = [sortText(from), ""];
  const high: Position = [`${sortText(to)}\0`, ""];
  if (!after) return { low, high };
  const last = positionOf(range, after);
  return reverse ? { low, high: last } : { low: last, high };
}

/** Those of `rows` that are in the range, in its order. */
export function rowsInRange(range: Range, rows: Iterable<Row>): Row[] {
  const { low, high } = boundsOf(range);
  const found: { row: Row; position: Position }[] = [];
  for (const row of rows) {
    const entry = getOwn(row, range.keys.key) === range.key ? entryOf(range, row) : undefined;
    if (!entry) continue;
    const { position } = entry;
    if (comparePositions(low, position) < 0 && comparePositions(position, high) < 0)
      found.push({ row, position });
  }
  found.sort((left, right) => comparePositions(left.position, right.position));
  return (range.reverse ? found.reverse() : found).map(({ row }) => row);
}

/** An index is known by its keys and not by its name, so a rename costs nothing. */
export function storedIndex(declared: TableRef, declaredKeys: KeySchema): StoredIndex {
  const table = { name: storedNameOf(declared), ...schemaOf(declared) };
  const keys = schemaOf(declaredKeys);
  return { id: sha256(JSON.stringify([table, keys])).slice(0, 12), table, keys };
}

function schemaOf({ key, keyType = "string", sortKey, sortKeyType = "string" }: KeySchema) {
  return sortKey === undefined ? { key, keyType } : { key, keyType, sortKey, sortKeyType };
}
