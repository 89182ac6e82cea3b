import { invalidValue, overLimit, quote } from "../errors.ts";
import { MAX_KEY_BYTES, MAX_ROW_BYTES, MAX_ROW_DEPTH, MAX_SORT_KEY_BYTES } from "../limits.ts";
import type { Expectation, Key, KeyType, Row, TableRef } from "../ports/store.ts";
import { DIGITS } from "./digits.ts";
import { getOwn, isPlainObject, type Json, type JsonRules, toJson } from "./json.ts";

/**
 * The one bookkeeping attribute: a token of the commit that last wrote the row. A counter would
 * start again after a delete, and a stale reader could then match the new row.
 */
export const VERSION = "_oncebox";

const HALF_CHARACTER = "holds half of a surrogate pair, which UTF-8 cannot. Use toWellFormed()";

const DYNAMODB_VALUES: JsonRules = {
  maxDepth: MAX_ROW_DEPTH,
  checkScalar(value) {
    if (typeof value === "string") {
      return value.isWellFormed() ? undefined : `the string ${HALF_CHARACTER}`;
    }
    const size = Math.abs(value);
    if (size === 0 || (size >= 1e-130 && size < 1e126)) return undefined;
    return `${value} is outside DynamoDB's range, 1e-130 to 1e126. Store it as a string`;
  },
  checkName: nameProblem,
};

export function nameProblem(name: string): string | undefined {
  if (name === "") return "DynamoDB refuses an empty attribute name. Rename it";
  return name.isWellFormed() ? undefined : `an attribute name ${HALF_CHARACTER}`;
}

/** A copy of `value` as attributes that DynamoDB could hold. */
export function toAttributes(value: unknown, subject: string): Row {
  const row = toJson(value, subject, DYNAMODB_VALUES);
  if (!isPlainObject(row)) {
    throw invalidValue(`${subject} is ${quote(value)}. Pass an object.`);
  }
  if (VERSION in row) {
    const problem = `sets "${VERSION}", which holds oncebox's version of the row. Rename it.`;
    throw invalidValue(`${subject} ${problem}`);
  }
  return row;
}

export function withoutVersion({ [VERSION]: _version, ...row }: Row): Row {
  return row;
}

/** A store of JSON keeps a row's exact decimals beside its version, as `[version, digits]`. */
export function versionOf(row: Row | undefined): Json | undefined {
  return [row?.[VERSION]].flat()[0];
}

/** A stored row, carrying the exact decimals that it was stored with. */
export function withDigits(row: Row): Row {
  const stored = row[VERSION];
  return Array.isArray(stored) ? { ...row, [DIGITS]: stored[1] } : row;
}

/** Whether a write expects all that a handler read, and not just some attributes. */
export function isWholeRow(expect: Expectation | undefined): expect is Row {
  return typeof expect === "object" && VERSION in expect;
}

/** The attributes that other code has added to a row since a handler read it. */
export function addedSince(expect: Expectation | undefined, found: Row = {}): string[] {
  if (!isWholeRow(expect)) return [];
  return Object.keys(found).filter((name) => !Object.hasOwn(expect, name));
}

/** The key of a row, of an object of key attributes, or of a bare key value. */
export function keyOf(table: TableRef, source: unknown): Key {
  const attributes = isPlainObject(source) ? source : { [table.key]: source };
  const part = (name: string, type: KeyType = "string", maxBytes: number) => {
    const value = getOwn(attributes, name);
    const problem = keyProblem(value, type, maxBytes, name === table.key ? "key" : "sortKey");
    if (!problem) return value as string | number;
    throw invalidValue(`The key attribute "${name}" of table "${table.name}" ${problem}.`);
  };
  const key = { [table.key]: part(table.key, table.keyType, MAX_KEY_BYTES) };
  if (table.sortKey === undefined) return key;
  return { ...key, [table.sortKey]: part(table.sortKey, table.sortKeyType, MAX_SORT_KEY_BYTES) };
}

/** Continues a sentence about a key attribute, if DynamoDB would refuse its value. */
export function keyProblem(value: unknown, type: KeyType, maxBytes: number, option: string) {
  if (value === undefined) return "is missing. Pass an object with every key attribute";
  if (typeof value === "number" && type === "string") {
    return `is a number. Pass a string, or declare the table with ${option}Type: "number"`;
  }
  if (typeof value !== type) return `is ${quote(value)}. Pass a ${type}`;
  if (value === "" || Number.isNaN(value)) return `is ${quote(value)}. Give it a value`;
  if (typeof value === "string" && Buffer.byteLength(value) > maxBytes) {
    return `is longer than ${maxBytes} bytes. Use a hash of it`;
  }
  return DYNAMODB_VALUES.checkScalar?.(value as string | number);
}

/** Text that is equal for two keys of a table exactly when they name the same row. */
export function keyText(table: TableRef, key: Key): string {
  const value = key[table.key];
  return table.sortKey === undefined ? String(value) : JSON.stringify([value, key[table.sortKey]]);
}

/** The same, across tables. */
export function rowId({ table, key }: { table: TableRef; key: Key }): string {
  return `${table.name}/${keyText(table, key)}`;
}

export function storedNameOf({
  name,
  storedName = name,
}: Pick<TableRef, "name" | "storedName">): string {
  return storedName;
}

/** Refuses a row past DynamoDB's item size, and returns its size otherwise. */
export function checkRowSize(table: TableRef, row: Row, otherBytes = 0): number {
  const bytes = attributeBytes(row) + otherBytes;
  if (bytes <= MAX_ROW_BYTES) return bytes;
  throw overLimit(
    `A row of table "${table.name}" would be ${bytes} bytes, over the limit of ${MAX_ROW_BYTES} ` +
      "(400 KB). Split it into several rows, or keep the large part elsewhere.",
  );
}

/** Size as DynamoDB counts it. */
export function attributeBytes(row: Row): number {
  let bytes = 0;
  for (const name of Object.keys(row)) {
    bytes += Buffer.byteLength(name) + valueBytes(row[name] as Json);
  }
  return bytes;
}

function valueBytes(value: Json): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  // One byte for every two digits, and up to three for the sign, exponent and alignment.
  if (typeof value === "number") return Math.ceil(String(value).length / 2) + 2;
  if (value === null || typeof value === "boolean") return 1;
  if (Array.isArray(value))
    return value.reduce<number>((sum, item) => sum + valueBytes(item) + 1, 3);
  return 3 + attributeBytes(value) + Object.keys(value).length;
}
