// What the main thread and the writer thread say to each other. Lists cross between threads
// several times faster than objects, and JSON text faster than the row that it stands for.
import { DIGITS } from "../../core/data/digits.ts";
import type { ErrorCode } from "../../core/errors.ts";
import type { Envelope } from "../../core/event.ts";
import type { Subscription } from "../../core/ports/backend.ts";
import type { Demand, QueueHead, ReceivedMessage } from "../../core/ports/message-queue.ts";
import type { Expectation, TableRef, Write } from "../../core/ports/store.ts";
import { type EventColumns, toColumns, toEnvelope } from "../events.ts";
import type { lendDescriptors } from "../file-header.ts";
import type { Leased } from "../leased.ts";
import type { PreparedCommit, RowColumns, Unmatched } from "../prepared-commit.ts";
import type { QueueChange } from "../queue.ts";

/** The thread's receipts start here, so that they never equal those of the main thread. */
export const FIRST_RECEIPT = 2 ** 48;

export interface ThreadSetup {
  readonly path: string;
  readonly worker: string;
  readonly subscriptions: readonly Subscription[];
  readonly keepsHistory: boolean;
}

export interface ThreadData extends ThreadSetup {
  readonly driverFile: string;
  readonly descriptors: ReturnType<typeof lendDescriptors>;
}

export type Wanted = Omit<Demand, "admit">;
type SentWrite = [table: number, json: string, unset?: string[]];
type SentLease = [
  seq: number,
  receipt: number,
  queue: string,
  source: string,
  id: string,
  orderKey: string | undefined,
];

export type Request =
  | readonly ["table", TableRef]
  | readonly ["commit", SentWrite[], RowColumns | undefined, EventColumns[], SentLease | undefined]
  | readonly ["change", QueueChange]
  | readonly ["dequeue", readonly Wanted[], leaseMs: number];

export type Batch = readonly [nowMs: number, requests: readonly Request[]];

export type SentMessage = [
  seq: number,
  receipt: number,
  queue: string,
  atMs: number,
  attempts: number,
  crashes: number,
  ...EventColumns,
];
/** Why a request changed nothing: the writes that did not match, or an error of its own. */
export type Refusal = Unmatched | { code: ErrorCode; message: string };

/** What one transaction did, once it is durable. */
export interface Reply {
  requests: number;
  /** By the request's place in the transaction. */
  readonly refusals: Map<number, Refusal>;
  /** For each demand of a dequeue. */
  leased: SentMessage[][];
  /** Waiting messages, leased to take the place of those that were finished. */
  readonly replacements: Map<string, SentMessage[]>;
  readonly heads: Map<string, Partial<QueueHead>>;
  timersDueMs: number | undefined;
  finished: [queue: string, count: number][];
  lastReceipt: number;
}

/** False for a commit with an exact decimal, which only the main thread's objects can carry. */
export function canSend({ writes }: PreparedCommit): boolean {
  return writes.every(({ change }) =>
    change.kind === "update"
      ? !(DIGITS in change.update.set || DIGITS in change.update.add)
      : change.kind !== "put" || !(DIGITS in change.row),
  );
}

export function sendCommit(
  { writes, record, events = [], ack }: PreparedCommit,
  numberOf: (table: TableRef) => number,
): Request {
  const sent = writes.map(({ table, key, change, expect }): SentWrite => {
    const json = JSON.stringify([key, change, expect]);
    if (typeof expect !== "object") return [numberOf(table), json];
    // JSON leaves these out.
    return [
      numberOf(table),
      json,
      Object.keys(expect).filter((name) => expect[name] === undefined),
    ];
  });
  return ["commit", sent, record, events.map(toColumns), ack && sendLease(ack.message)];
}

export function receiveWrite([table, json, unset]: SentWrite, tables: readonly TableRef[]): Write {
  const [key, change, sent] = JSON.parse(json);
  const expect: Expectation | undefined = unset?.length
    ? { ...sent, ...Object.fromEntries(unset.map((name) => [name, undefined])) }
    : (sent ?? undefined);
  return { table: tables[table] as TableRef, key, change, expect };
}

function sendLease(message: ReceivedMessage): SentLease {
  const { seq, receipt, queue, event } = message as Leased;
  return [seq, receipt, queue, event.source, event.id, event.orderKey];
}

/** As much of the message as it takes to end its lease. */
export function receiveLease([seq, receipt, queue, source, id, orderKey]: SentLease): Leased {
  return { seq, receipt, queue, event: { source, id, orderKey } as Envelope } as Leased;
}

export function sendChange(change: QueueChange): Request {
  if (change[0] === "wake") return ["change", change];
  const [kind, message, next] = change;
  return ["change", [kind, receiveLease(sendLease(message)), next] as QueueChange];
}

export function sendMessage({
  seq,
  receipt,
  queue,
  atMs,
  attempts,
  crashes,
  event,
}: Leased): SentMessage {
  return [seq, receipt, queue, atMs, attempts, crashes, ...toColumns(event)];
}

export function receiveMessage([
  seq,
  receipt,
  queue,
  atMs,
  attempts,
  crashes,
  ...event
]: SentMessage): Leased {
  return { seq, atMs, queue, event: toEnvelope(event), attempts, crashes, receipt };
}
