import { keyText, storedNameOf } from "../../core/data/row.ts";
import { applyWrites, type PlainRows } from "../../core/data/writes.ts";
import type { Envelope } from "../../core/event.ts";
import { PACE, TIMERS } from "../../core/own-tables.ts";
import type { Ranges } from "../../core/ports/ranges.ts";
import type { Commit, Key, Mismatch, Row, Store, TableRef, Write } from "../../core/ports/store.ts";
import { rowsInRange } from "../../core/query/index-entries.ts";
import type { Process, Site } from "../simulator/process.ts";

/** How a story names them. */
const OWN_ROWS: Readonly<Record<string, string>> = Object.assign(Object.create(null), {
  [TIMERS.name]: "a timer",
  [PACE.name]: "its group's usage",
});

/** The store port on maps. */
export class MemoryStore implements PlainRows {
  /** The events that handlers have emitted and committed. */
  readonly events: Envelope[] = [];
  readonly nativeItems: object[] = [];
  onEvent: (event: Envelope) => void = () => {};
  readonly #tables = new Map<string, Map<string, Row>>();
  /** The tables whose rows expire, each with the attribute that says when. */
  readonly #expiring = new Map<Map<string, Row>, string>();

  rowsOf(table: Pick<TableRef, "name" | "storedName">): Map<string, Row> {
    const name = storedNameOf(table);
    const rows = this.#tables.get(name) ?? new Map();
    this.#tables.set(name, rows);
    return rows;
  }

  read(table: TableRef, key: Key): Row | undefined {
    return this.rowsOf(table).get(keyText(table, key));
  }

  write(table: TableRef, key: Key, row: Row | undefined): void {
    if (table.ttl) this.#expiring.set(this.rowsOf(table), table.ttl);
    if (row) this.rowsOf(table).set(keyText(table, key), row);
    else this.rowsOf(table).delete(keyText(table, key));
  }

  /** The ranges port, where `send` carries each read. */
  rangesThrough(
    send: <Result>(site: Site<Result>, effect: () => Result) => Promise<Result>,
  ): Ranges {
    return {
      read: (range, limit) =>
        send({ what: `query ${range.table.name}` }, () => {
          const rows = rowsInRange(range, this.rowsOf(range.table).values());
          return { rows: rows.slice(0, limit), mayHaveMore: rows.length > limit };
        }),
    };
  }

  /** The earliest first. */
  timers(): Row[] {
    const rows = [...(this.#tables.get(TIMERS.name)?.values() ?? [])];
    return rows.sort((left, right) => Number(left.dueMs) - Number(right.dueMs));
  }

  /** The stored names of the tables that have rows. */
  get tableNames(): string[] {
    return [...this.#tables].filter(([, rows]) => rows.size > 0).map(([name]) => name);
  }

  /** Deletes every expired row. */
  prune(nowMs: number): void {
    for (const [rows, ttl] of this.#expiring)
      for (const [key, { [ttl]: seconds }] of rows)
        if (typeof seconds === "number" && Math.ceil(seconds) * 1000 <= nowMs) rows.delete(key);
  }

  /** The store as one process reaches it on AWS. */
  portFor(process: Process): Store {
    return {
      get: (table, key) => process.call(readSite(table), () => this.read(table, key)),
      commit: (commit) => {
        // As on DynamoDB, where any other commit carries a token that makes a resend harmless.
        const [first, ...others] = commit.writes;
        const isResent =
          others.length === 0 && first?.change.kind === "put" && isRecord(first.table);
        return process.call({ ...commitSite(commit), isResent }, () => this.#commit(commit));
      },
    };
  }

  #commit({ writes, events = [], native = [] }: Commit): Mismatch[] {
    const mismatches = applyWrites(this, writes);
    if (mismatches.length > 0) return mismatches;
    this.nativeItems.push(...native);
    for (const event of events) {
      this.events.push(event);
      this.onEvent(event);
    }
    return [];
  }
}

export function readSite(table: TableRef): Site<Row | undefined> {
  const what = `read ${OWN_ROWS[table.name] ?? (isRecord(table) ? "its records" : table.name)}`;
  return { what, isRoutine: isRecord(table) };
}

export function commitSite(commit: Commit): Site<readonly Mismatch[]> {
  return { what: describeCommit(commit), tell };
}

/** Only oncebox's own tables of records have an expiry. */
function isRecord({ ttl }: TableRef): boolean {
  return ttl !== undefined;
}

function describeCommit({ writes, events = [], native = [] }: Commit): string {
  const changes = writes.filter(({ change }) => change.kind !== "check").map(describeWrite);
  const parts = [
    ...changes,
    ...events.map(({ type }) => `event ${type}`),
    ...native.map(() => "a tx.dynamo item"),
  ];
  return parts.length > 0 ? `commit ${[...new Set(parts)].join(", ")}` : "check what it read";
}

function describeWrite({ table, change }: Write): string {
  const own = OWN_ROWS[table.name];
  if (own) return change.kind === "delete" ? `the removal of ${own}` : own;
  if (!isRecord(table)) return `a row of ${table.name}`;
  if (change.kind !== "put") return "the release of its claim";
  const { owner, status, leaseUntil } = change.row;
  if (owner === undefined) return "a note of this attempt";
  if (status !== undefined) return `its record as ${status}`;
  return leaseUntil === undefined ? "its record" : "its claim";
}

function tell(mismatches: readonly Mismatch[]): string {
  const names = mismatches.map(
    ({ write: { table } }) =>
      OWN_ROWS[table.name] ?? (isRecord(table) ? "the record" : `a row of ${table.name}`),
  );
  return names.length > 0
    ? `: refused, since ${[...new Set(names)].join(" and ")} was not as expected`
    : "";
}
