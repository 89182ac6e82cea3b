import { setTimeout as sleep } from "node:timers/promises";
import type { Demand, QueuedState } from "../../core/ports/message-queue.ts";
import type { Logger } from "../../core/ports/runtime.ts";
import type { Leased } from "../leased.ts";
import type { SqliteQueue } from "../queue.ts";
import { FIRST_RECEIPT, type Reply, receiveMessage } from "./protocol.ts";
import type { WriterThread } from "./writer-thread.ts";

const RETRY_MS = 1000;

interface Dequeue {
  readonly demands: () => readonly Demand[];
  readonly leaseMs: number;
  resolve(done?: Promise<void>): void;
  reject(error: unknown): void;
}

/**
 * Dequeues through the writer thread. The thread cannot ask the worker about each message, so it
 * leases first, and what the worker then refuses is put back.
 */
export class ThreadLeases {
  readonly #queue: SqliteQueue;
  readonly #log: Logger;
  readonly #threadToUse: () => WriterThread | undefined;
  /** The dequeue whose demands have not been read yet. The worker never has two. */
  #waiting: Dequeue | undefined;
  #isAsking = false;
  #lastReceipt = FIRST_RECEIPT;
  #isClosed = false;

  constructor(queue: SqliteQueue, log: Logger, threadToUse: () => WriterThread | undefined) {
    this.#queue = queue;
    this.#log = log;
    this.#threadToUse = threadToUse;
  }

  dequeue(demands: Dequeue["demands"], leaseMs: number): Promise<void> {
    queueMicrotask(this.#ask);
    return new Promise((resolve, reject) => {
      this.#waiting = { demands, leaseMs, resolve, reject };
    });
  }

  /** `answer` frees the places of the finished messages, which their replacements then take. The others wait for the next answers. */
  receive({ replacements, lastReceipt }: Reply, answer: () => void, isLast: boolean): void {
    this.#lastReceipt = lastReceipt;
    for (const queue of replacements.keys()) this.#queue.heads.reportNewMessage(queue);
    answer();
    if (replacements.size === 0) return;
    const dequeue = this.#takeWaiting();
    const demands = dequeue?.demands() ?? [];
    for (const [queue, messages] of replacements) {
      const demand = demands.find((one) => one.queue === queue && one.state === "waiting");
      const offered = messages.splice(0, isLast ? messages.length : (demand?.count ?? 0));
      if (messages.length === 0) replacements.delete(queue);
      this.#offer(offered.map(receiveMessage), "waiting", demand);
    }
    dequeue?.resolve();
  }

  /** For a thread that has failed. Its last transaction may have stored leases that it never reported. */
  releaseUnreported(): void {
    void this.#retry(() => this.#queue.releaseAfter(this.#lastReceipt));
  }

  close(): void {
    this.#isClosed = true;
  }

  /** One at a time, since a second demand would count the same free places. */
  readonly #ask = (): void => {
    const dequeue = this.#isAsking ? undefined : this.#takeWaiting();
    if (!dequeue) return;
    const thread = this.#threadToUse();
    if (thread) this.#askThread(thread, dequeue);
    else dequeue.resolve(this.#queue.dequeue(dequeue.demands, dequeue.leaseMs));
  };

  #askThread(thread: WriterThread, dequeue: Dequeue): void {
    const demands = dequeue.demands();
    const wanted = demands.map(({ queue, state, type, count }) => ({ queue, state, type, count }));
    const askAgain = () => {
      this.#isAsking = false;
      queueMicrotask(this.#ask);
    };
    this.#isAsking = true;
    thread.send(["dequeue", wanted, dequeue.leaseMs], {
      resolve: (_refusal, { leased }) => {
        for (const [index, demand] of demands.entries())
          this.#offer(leased[index]?.map(receiveMessage) ?? [], demand.state, demand);
        dequeue.resolve();
        askAgain();
      },
      reject(error) {
        dequeue.reject(error);
        askAgain();
      },
    });
  }

  #takeWaiting(): Dequeue | undefined {
    const dequeue = this.#waiting;
    this.#waiting = undefined;
    return dequeue;
  }

  #offer(messages: readonly Leased[], state: QueuedState, demand: Demand | undefined): void {
    const refused = messages.findIndex(
      (message, index) => !demand || index >= demand.count || !demand.admit(message),
    );
    for (const message of refused === -1 ? [] : messages.slice(refused)) {
      const { atMs, attempts, crashes } = message;
      void this.#retry(() => this.#queue.nack(message, { state, atMs, attempts, crashes }));
    }
  }

  /** The worker would extend such a lease for ever. Once this process has gone, another recovers it. */
  async #retry(putBack: () => Promise<void>): Promise<void> {
    while (!this.#isClosed) {
      try {
        return await putBack();
      } catch (err) {
        this.#log.error({ err }, "could not put a message back");
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }
}
