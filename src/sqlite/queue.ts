import { orderKeyIn, route } from "../app/subscriptions.ts";
import type { Envelope } from "../core/event.ts";
import type { Subscription } from "../core/ports/backend.ts";
import type * as Port from "../core/ports/message-queue.ts";
import type { Host } from "../core/ports/runtime.ts";
import { toEnvelope } from "./events.ts";
import { FinishedMessages } from "./finished-messages.ts";
import type { GroupCommit } from "./group-commit.ts";
import type { Leased } from "./leased.ts";
import type { PreparedCommit, Unmatched } from "./prepared-commit.ts";
import { QueueHeads } from "./queue-heads.ts";
import { queueStatements } from "./queue-statements.ts";
import { newWorkerName, OtherWorkers } from "./workers.ts";

/** A call of the port, as data that can go to another thread. */
export type QueueChange =
  | readonly ["ack", Port.ReceivedMessage, undefined?]
  | readonly ["nack", Port.ReceivedMessage, Port.NextState]
  | readonly ["wake", { queue: string; group: string; count: number; atMs: number }, undefined?];

/** Takes over the frequent writes while the load is heavy. A method returns nothing for a write that it leaves to the caller. */
export interface OffThread {
  commit(commit: PreparedCommit, onApplied: () => void): Promise<Unmatched> | undefined;
  change(change: QueueChange): Promise<void> | undefined;
  dequeue(demands: () => readonly Port.Demand[], leaseMs: number): Promise<void> | undefined;
  close(): Promise<void>;
}

/** The queue port on SQLite. A method that returns no promise must be called inside a group commit. */
export class SqliteQueue implements Port.MessageQueue {
  readonly worker: string;
  readonly heads: QueueHeads;
  readonly finished: FinishedMessages;
  thread: OffThread | undefined;
  /** The last receipt that was given out. */
  receipts = 0;
  readonly #group: GroupCommit;
  readonly #host: Host;
  readonly #keepsHistory: boolean;
  readonly #others: OtherWorkers;
  readonly #sql;

  constructor(group: GroupCommit, host: Host, keepsHistory: boolean, worker = newWorkerName(host)) {
    const { db } = group;
    this.worker = worker;
    this.heads = new QueueHeads(db, host.clock);
    this.finished = new FinishedMessages(group, this.heads, worker);
    this.#group = group;
    this.#host = host;
    this.#keepsHistory = keepsHistory;
    this.#others = new OtherWorkers(group, this.worker, host.clock);
    this.#sql = queueStatements(db);
  }

  watch(queues: readonly string[], listener: Port.QueueListener): () => void {
    return this.heads.watch(queues, listener);
  }

  enqueue(
    event: Envelope,
    subscriptions: readonly Subscription[],
    nowMs = this.#host.clock.now(),
  ): void {
    const queues = route(subscriptions, event);
    if (queues.length === 0 && !this.#keepsHistory) return;
    const { id, source, type, time, raw, data, previous, traceparent, hops, orderKey } = event;
    const { addEvent, addMessage, addInTurn } = this.#sql;
    const seq = addEvent.run(
      id,
      source,
      type,
      time,
      raw,
      data,
      previous,
      traceparent,
      hops,
      orderKey,
      this.#keepsHistory ? Date.parse(time) : null,
    ).lastInsertRowid;
    for (const queue of queues) {
      const key = orderKeyIn(subscriptions, queue, event);
      if (key === undefined) addMessage.run(seq, queue, nowMs);
      else addInTurn.run({ seq, queue, nowMs, key, original: null });
      this.heads.reportNewMessage(queue);
    }
  }

  /** `seq` is a copy of the event `original`. */
  enqueueReplayed(queue: string, seq: number, original: number, key: string | undefined): void {
    this.#sql.addInTurn.run({ seq, queue, nowMs: this.#host.clock.now(), key, original });
    this.heads.reportNewMessage(queue);
  }

  dequeue(demands: () => readonly Port.Demand[], leaseMs: number): Promise<void> {
    return (
      this.thread?.dequeue(demands, leaseMs) ??
      this.#changeHeads(() => this.leaseAll(demands(), leaseMs))
    );
  }

  ack(message: Port.ReceivedMessage): Promise<void> {
    return this.#change(["ack", message]);
  }

  nack(message: Port.ReceivedMessage, next: Port.NextState): Promise<void> {
    return this.#change(["nack", message, next]);
  }

  wake(queue: string, group: string, count: number, atMs: number): Promise<void> {
    return this.#change(["wake", { queue, group, count, atMs: Math.ceil(atMs) }]);
  }

  leaseAll(demands: readonly Port.Demand[], leaseMs: number): void {
    this.finished.write(); // That can make the next message of an order key due.
    for (const demand of demands) this.#lease(demand, leaseMs);
    for (const { queue, state } of demands) this.heads.report(queue, state === "unwanted");
  }

  apply([kind, subject, next]: QueueChange): void {
    if (kind === "wake") this.#sql.wake.run(subject);
    else if (kind === "ack") {
      if (this.#sql.isLeased.get(this.#leaseOf(subject))) this.finished.add(subject);
      return;
    } else {
      if (next.leavesOrder) this.#sql.leaveOrder.run(this.#leaseOf(subject));
      this.#sql.endLease.run({ error: null, group: null, ...next, ...this.#leaseOf(subject) });
    }
    this.heads.report(subject.queue, next?.state === "unwanted");
  }

  pause(queue: string, untilMs: number): Promise<void> {
    return this.#changeHeads(() => {
      this.#sql.pause.run({ queue, untilMs });
      this.heads.report(queue, false);
    });
  }

  async extendLeases(leaseMs: number): Promise<void> {
    await this.#group.run(() =>
      this.#sql.extend.run(this.#host.clock.now() + leaseMs, this.worker),
    );
  }

  /** Puts back the messages that this worker has under a later receipt than `receipt`. */
  async releaseAfter(receipt: number): Promise<void> {
    const { worker } = this;
    await this.#group.run(() => this.#sql.release.run(this.#host.clock.now(), worker, receipt));
    this.heads.forget();
  }

  silentWorkers(): Promise<Port.SilentWorker[]> {
    return this.#others.silent();
  }

  recover(
    workers: readonly Port.SilentWorker[],
    next: (message: Port.Tries, messagesHeld: number) => Port.NextState,
  ): Promise<number> {
    return this.#changeHeads(() => {
      const byWorker = this.#others.leasesOf(workers);
      for (const leases of byWorker)
        for (const lease of leases)
          this.#sql.endLease.run({
            error: null,
            group: null,
            ...lease,
            ...next(lease, leases.length),
          });
      for (const queue of new Set(byWorker.flat().map(({ queue }) => queue)))
        this.heads.report(queue, true);
      return byWorker.flat().length;
    });
  }

  #lease({ queue, state, type, count, admit }: Port.Demand, leaseMs: number): void {
    const now = this.#host.clock.now();
    if (this.heads.pausedUntilMs(queue) > now) return;
    const receipt = ++this.receipts;
    const admitted: number[] = [];
    for (const [seq, atMs, attempts, crashes, ...columns] of this.#due(queue, state, type, now)) {
      const event = toEnvelope(columns);
      const message = { seq, atMs, queue, event, attempts, crashes, receipt };
      if (!admit(message) || admitted.push(seq) >= count) break;
    }
    if (admitted.length === 0) return;
    this.#sql.lease.run(now + leaseMs, this.worker, receipt, `[${admitted}]`, queue);
    if (state === "unwanted") this.#sql.clearUnwanted.run(`[${admitted}]`, queue);
  }

  *#due(queue: string, state: Port.QueuedState, type: string | undefined, nowMs: number) {
    if (state === "unwanted") yield* this.#sql.unwanted.iterate(queue, type);
    else yield* this.#sql.due.iterate(state, queue, nowMs);
    if (state === "waiting") yield* this.#sql.due.iterate("replayed", queue, nowMs);
  }

  #leaseOf(message: Port.ReceivedMessage) {
    const { seq, queue, receipt } = message as Leased;
    return { seq, queue, receipt, worker: this.worker };
  }

  #change(change: QueueChange): Promise<void> {
    return this.thread?.change(change) ?? this.#changeHeads(() => this.apply(change));
  }

  /** Heads are reported from inside the transaction, so they are read again if it fails. */
  #changeHeads<T>(work: () => T): Promise<T> {
    return this.#group.run(work).catch((error) => {
      this.heads.forget();
      throw error;
    });
  }
}
