import { storedNameOf } from "../../core/data/row.ts";
import { OnceboxError } from "../../core/errors.ts";
import type { Demand } from "../../core/ports/message-queue.ts";
import type { Clock, Logger } from "../../core/ports/runtime.ts";
import type { TableRef } from "../../core/ports/store.ts";
import { unavailable } from "../database.ts";
import { sqliteCode } from "../failures.ts";
import type { GroupCommit, OtherWriter } from "../group-commit.ts";
import type { PreparedCommit, Unmatched } from "../prepared-commit.ts";
import type { OffThread, QueueChange, SqliteQueue } from "../queue.ts";
import {
  canSend,
  type Reply,
  type Request,
  sendChange,
  sendCommit,
  type ThreadSetup,
} from "./protocol.ts";
import { ThreadLeases } from "./thread-leases.ts";
import { WriterThread } from "./writer-thread.ts";

/** With fewer writes at one time, the way to the thread and back costs more than it saves. */
export const HEAVY_LOAD_WRITES = 16;
/** The thread is used for this long after the load was last heavy. */
const HEAVY_FOR_MS = 100;

interface Parts {
  readonly group: GroupCommit;
  readonly queue: SqliteQueue;
  readonly setup: ThreadSetup;
  readonly clock: Clock;
  readonly log: Logger;
  /** The load is heavy at this many writes at one time. */
  readonly atWrites: number;
}

const UNHEARD = { resolve() {}, reject() {} };

/**
 * Sends commits and queue changes to the writer thread while the load is heavy. The two threads never
 * write at the same time, so writes keep their order: the main thread's group waits for the writer
 * thread, which gets nothing more until that group is idle.
 */
export class ThreadWrites implements OffThread, OtherWriter {
  readonly #parts: Parts;
  readonly #leases: ThreadLeases;
  readonly #tables = new Map<string, number>();
  #starting: Promise<void> | undefined;
  #thread: WriterThread | undefined;
  /** 0 while the load is light. */
  #heavyUntilMs = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#leases = new ThreadLeases(parts.queue, parts.log, () => this.#threadToUse());
    parts.group.otherWriter = this;
  }

  commit(commit: PreparedCommit, onApplied: () => void): Promise<Unmatched> | undefined {
    const thread = this.#threadToUse();
    if (!thread || !canSend(commit)) return undefined;
    const request = sendCommit(commit, this.#numberOf);
    return new Promise((resolve, reject) =>
      thread.send(request, {
        reject,
        resolve(refusal) {
          onApplied();
          if (!refusal) {
            commit.ack?.onAccepted();
            resolve([]);
          } else if (Array.isArray(refusal)) resolve(refusal);
          else reject(new OnceboxError(refusal.code, refusal.message));
        },
      }),
    );
  }

  change(change: QueueChange): Promise<void> | undefined {
    const thread = this.#threadToUse();
    return (
      thread &&
      new Promise((resolve, reject) =>
        thread.send(sendChange(change), { resolve: () => resolve(), reject }),
      )
    );
  }

  dequeue(demands: () => readonly Demand[], leaseMs: number): Promise<void> | undefined {
    return this.#threadToUse() && this.#leases.dequeue(demands, leaseMs);
  }

  async drained(): Promise<void> {
    await this.#thread?.drained();
  }

  onGroupCommitted(writes: number): void {
    this.#noteLoad(writes);
    if (this.#heavyUntilMs > 0) void this.start();
  }

  /** It starts once. After a failure the main thread writes, which is only slower. */
  start(): Promise<void> {
    this.#starting ??= this.#start();
    return this.#starting;
  }

  async close(): Promise<void> {
    this.#starting ??= Promise.resolve();
    await this.#starting;
    await this.drained();
    const thread = this.#thread;
    this.#thread = undefined;
    await thread?.close();
    this.#leases.close();
  }

  #noteLoad(writes: number): void {
    const nowMs = performance.now();
    if (writes >= this.#parts.atWrites) this.#heavyUntilMs = nowMs + HEAVY_FOR_MS;
    else if (nowMs > this.#heavyUntilMs) this.#heavyUntilMs = 0;
  }

  #threadToUse(): WriterThread | undefined {
    const thread = this.#thread;
    if (!thread || !this.#parts.group.isIdle) return undefined;
    return this.#heavyUntilMs > 0 ? thread : undefined;
  }

  async #start(): Promise<void> {
    const { setup, group, queue, clock, log } = this.#parts;
    const warn = (err: unknown) =>
      log.warn({ err }, "SQLite's writer thread failed, so the main thread writes from now on");
    const onFailure = (cause: unknown) => {
      warn(cause);
      this.#thread = undefined;
      this.#leases.releaseUnreported();
      queue.heads.forget();
      return unavailable(group.db, revive(cause));
    };
    try {
      this.#thread = await WriterThread.start(setup, {
        clock,
        onAnswers: this.#onAnswers,
        onFailure,
      });
      log.debug({}, "started SQLite's writer thread");
    } catch (error) {
      warn(error);
    }
  }

  readonly #onAnswers = (reply: Reply, answer: () => void, isLast: boolean): void => {
    const { queue } = this.#parts;
    this.#noteLoad(this.#thread?.unanswered ?? 0);
    this.#leases.receive(reply, answer, isLast);
    if (!isLast) return;
    for (const [name, count] of reply.finished) queue.finished.count(name, count);
    // A poll may have reported something newer than this reply, so the next poll must report again.
    queue.heads.forget();
    for (const [name, head] of reply.heads) queue.heads.listener?.onChange(name, head);
    if (reply.timersDueMs !== undefined) queue.heads.listener?.onTimers(reply.timersDueMs);
  };

  readonly #numberOf = (table: TableRef): number => {
    let number = this.#tables.get(storedNameOf(table));
    if (number === undefined) {
      const { name, storedName, key, keyType, sortKey, sortKeyType, ttl } = table;
      const request: Request = [
        "table",
        { name, storedName, key, keyType, sortKey, sortKeyType, ttl },
      ];
      this.#thread?.send(request, UNHEARD);
      number = this.#tables.size;
      this.#tables.set(storedNameOf(table), number);
    }
    return number;
  };
}

/** An error loses its class between threads. This gives what `unavailable` was given in the other thread. */
function revive(error: unknown): unknown {
  if (sqliteCode(error) !== "STORE_UNAVAILABLE") return error;
  const { message, cause } = error as Error;
  return cause ?? new OnceboxError("STORE_UNAVAILABLE", message);
}
