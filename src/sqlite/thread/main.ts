// The writer thread. It has a connection of its own, under the same store and queue as the main
// thread's. Any failure of a transaction ends the thread, and the main thread then writes again.
import { createRequire } from "node:module";
import {
  type MessagePort,
  parentPort,
  receiveMessageOnPort,
  workerData,
} from "node:worker_threads";
import { isOnceboxError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import type { ReceivedMessage } from "../../core/ports/message-queue.ts";
import type { TableRef } from "../../core/ports/store.ts";
import { systemHost } from "../../core/system-host.ts";
import { connect } from "../database.ts";
import { toEnvelope } from "../events.ts";
import { borrowDescriptors } from "../file-header.ts";
import { GroupCommit, MAX_GROUP } from "../group-commit.ts";
import type { Leased } from "../leased.ts";
import { SqliteQueue } from "../queue.ts";
import { SqliteStore } from "../store.ts";
import { Versions } from "../versions.ts";
import {
  type Batch,
  FIRST_RECEIPT,
  type Refusal,
  type Reply,
  type Request,
  receiveLease,
  receiveWrite,
  type SentMessage,
  sendMessage,
  type ThreadData,
  type Wanted,
} from "./protocol.ts";

/** The worker's own bound on payloads applies only once it has the messages. */
const MAX_LEASED_BYTES = 4 * MIB;

const port = parentPort as MessagePort;
const { path, worker, subscriptions, keepsHistory, driverFile, descriptors }: ThreadData =
  workerData;
borrowDescriptors(descriptors);
const group = new GroupCommit(connect(createRequire(driverFile)(driverFile), path));
/** The app's clock, as of the last batch. */
let nowMs = 0;
const host = { ...systemHost, clock: { ...systemHost.clock, now: () => nowMs } };
const queue = new SqliteQueue(group, host, keepsHistory, worker);
const store = new SqliteStore(group, queue, new Versions(group, subscriptions).inTransaction);
queue.receipts = FIRST_RECEIPT;

const tables: TableRef[] = [];
const batches: Batch[] = [];
let isTransactionPending = false;
/** As the last dequeue gave it. */
let leaseMs: number | undefined;

port.on("message", (batch: Batch | "close") => {
  if (batch === "close") {
    group.db.close();
    return port.close();
  }
  batches.push(batch);
  // Thrown outside a promise, the error ends the thread whatever Node's settings are.
  writeBatches().catch((error) =>
    setImmediate(() => {
      throw error;
    }),
  );
});
port.postMessage("ready");

async function writeBatches(): Promise<void> {
  if (isTransactionPending) return;
  isTransactionPending = true;
  while (batches.length > 0) port.postMessage(await group.run(transact));
  isTransactionPending = false;
}

/** Applies what has arrived, and what arrives meanwhile. */
function transact(): Reply {
  const reply: Reply = {
    requests: 0,
    refusals: new Map(),
    leased: [],
    replacements: new Map(),
    heads: new Map(),
    timersDueMs: undefined,
    finished: [],
    lastReceipt: 0,
  };
  queue.heads.listener = {
    onChange: (name, head) =>
      reply.heads.set(name, Object.assign(reply.heads.get(name) ?? {}, head)),
    onTimers(dueMs) {
      reply.timersDueMs = dueMs;
    },
    onError() {}, // Only a poll reports errors, and this thread does not poll.
  };
  let wanted: readonly Wanted[] = [];
  while (reply.requests < MAX_GROUP) {
    const batch: Batch | undefined = batches.shift() ?? receiveMessageOnPort(port)?.message;
    if (!batch) break;
    nowMs = batch[0];
    for (const request of batch[1]) {
      if (request[0] === "dequeue") [, wanted, leaseMs] = request;
      else {
        const refusal = apply(request);
        if (refusal) reply.refusals.set(reply.requests, refusal);
      }
      reply.requests++;
    }
  }
  queue.finished.write();
  reply.finished = [...queue.finished.counts];
  queue.finished.counts.clear();
  const lease = leaser();
  reply.leased = wanted.map(lease);
  // The worker would ask for these next, and would then wait for another sync.
  for (const [name, count] of reply.finished) {
    const messages = lease({ queue: name, state: "waiting", count });
    if (messages.length > 0) reply.replacements.set(name, messages);
  }
  reply.lastReceipt = queue.receipts;
  return reply;
}

function apply(request: Exclude<Request, { 0: "dequeue" }>): Refusal | undefined {
  if (request[0] === "table") return void tables.push(request[1]);
  if (request[0] === "change") return void queue.apply(request[1]);
  const [, sent, record, events, lease] = request;
  const writes = sent.map((write) => receiveWrite(write, tables));
  const ack = lease && { message: receiveLease(lease), onAccepted() {} };
  try {
    const unmatched = store.apply({ writes, record, events: events.map(toEnvelope), ack });
    return unmatched.length > 0 ? unmatched : undefined;
  } catch (error) {
    if (!isOnceboxError(error)) throw error;
    return { code: error.code, message: error.message };
  }
}

function leaser(): (wanted: Wanted) => SentMessage[] {
  let bytes = 0;
  return (wanted) => {
    const messages: SentMessage[] = [];
    const admit = (message: ReceivedMessage) => {
      if (bytes > MAX_LEASED_BYTES && messages.length > 0) return false;
      bytes += message.event.raw.length;
      return messages.push(sendMessage(message as Leased)) > 0;
    };
    if (leaseMs !== undefined && wanted.count > 0) queue.leaseAll([{ ...wanted, admit }], leaseMs);
    return messages;
  };
}
