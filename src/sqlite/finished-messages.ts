import type { ReceivedMessage } from "../core/ports/message-queue.ts";
import type { Deferred, GroupCommit } from "./group-commit.ts";
import type { Leased } from "./leased.ts";
import type { QueueHeads } from "./queue-heads.ts";
import { LISTED } from "./queue-statements.ts";

/** Deletes a transaction's finished messages together, and counts them. Call `add` inside a group commit. */
export class FinishedMessages implements Deferred {
  /** By queue, since the totals were last saved. */
  readonly counts = new Map<string, number>();
  readonly #group: GroupCommit;
  readonly #heads: QueueHeads;
  readonly #worker: string;
  readonly #sql;
  /** The messages of one receipt are of one queue. */
  readonly #byReceipt = new Map<number, Leased[]>();

  constructor(group: GroupCommit, heads: QueueHeads, worker: string) {
    const { db } = group;
    group.deferred = this;
    this.#group = group;
    this.#heads = heads;
    this.#worker = worker;
    this.#sql = {
      deleteLeased: db.prepare(
        `DELETE FROM messages WHERE event IN ${LISTED} AND queue = ? AND worker = ? AND receipt = ?`,
      ),
      // For a lease that was lost. A `seq` can be used again, so the id is checked.
      deleteMessage: db.prepare(
        `DELETE FROM messages WHERE event = ? AND queue = ?
         AND EXISTS (SELECT 1 FROM events WHERE seq = event AND source = ? AND id = ?)`,
      ),
      deleteEvents: db.prepare(
        `DELETE FROM events WHERE seq IN ${LISTED}
         AND kept_at IS NULL AND NOT EXISTS (SELECT 1 FROM messages WHERE event = seq)`,
      ),
      addToTotal: db.prepare(
        `INSERT INTO queue_totals (queue, finished) VALUES (?, ?)
         ON CONFLICT DO UPDATE SET finished = finished + excluded.finished`,
      ),
    };
  }

  add(message: ReceivedMessage): void {
    const leased = message as Leased;
    const others = this.#byReceipt.get(leased.receipt);
    if (others) others.push(leased);
    else this.#byReceipt.set(leased.receipt, [leased]);
    // Told this early, the worker dequeues the key's next message in the same transaction.
    if (leased.event.orderKey) this.#heads.reportNewMessage(leased.queue);
  }

  write(): void {
    for (const [receipt, messages] of this.#byReceipt) {
      const { queue } = messages[0] as Leased;
      const seqs = messages.map(({ seq }) => seq);
      let { changes } = this.#sql.deleteLeased.run(`[${seqs}]`, queue, this.#worker, receipt);
      if (changes < messages.length)
        for (const { seq, event } of messages)
          changes += this.#sql.deleteMessage.run(seq, queue, event.source, event.id).changes;
      this.deleteEventsIfUnused(seqs);
      this.count(queue, changes);
      // A head that was read since `add` did not show the next message yet.
      if (messages.some(({ event }) => event.orderKey)) this.#heads.reportNewMessage(queue);
    }
    this.discard();
  }

  discard(): void {
    this.#byReceipt.clear();
  }

  deleteEventsIfUnused(seqs: readonly number[]): void {
    this.#sql.deleteEvents.run(`[${seqs}]`);
  }

  count(queue: string, messages: number): void {
    this.counts.set(queue, (this.counts.get(queue) ?? 0) + messages);
  }

  /** The totals only show throughput, so they are saved now and then, and a crash loses a few. */
  async saveTotals(): Promise<void> {
    if (this.counts.size === 0) return;
    await this.#group.run(() => {
      for (const [queue, count] of this.counts) this.#sql.addToTotal.run(queue, count);
      this.counts.clear();
    });
  }
}
