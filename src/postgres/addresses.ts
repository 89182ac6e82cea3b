import { storedNameOf } from "../core/data/row.ts";
import { sha256 } from "../core/identity.ts";
import type { Key, TableRef } from "../core/ports/store.ts";
import { sortText } from "../core/query/index-entries.ts";
import { texts } from "./pipeline.ts";
import { MAX_PLAIN_KEY_BYTES } from "./schema/sql.ts";
import { toText } from "./text.ts";

/** A row's primary key in the table `rows`. */
export interface Address {
  readonly tbl: string;
  readonly key: string;
  readonly sort: string;
}

export function addressOf(table: TableRef, key: Key): Address {
  return {
    tbl: storedNameOf(table),
    key: storedKey(String(key[table.key])),
    sort: table.sortKey === undefined ? "" : toText(sortText(key[table.sortKey] ?? "")),
  };
}

export function storedKey(key: string): string {
  const text = toText(key);
  // Escaped text never has U+0004 after U+0001, so no plain key looks like a hash.
  return Buffer.byteLength(text) <= MAX_PLAIN_KEY_BYTES ? text : `\x01\x04${sha256(text)}`;
}

/** Equal for two addresses exactly when they name one row. */
export function idOf({ tbl, key, sort }: Address): string {
  return `${tbl}\0${key}\0${sort}`;
}

/** The three array parameters that name these rows. */
export function addressParameters(addresses: readonly Address[]): Buffer[] {
  return (["tbl", "key", "sort"] as const).map((part) =>
    texts(addresses, (address) => address[part]),
  );
}
