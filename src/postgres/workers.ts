import type { MessageQueue, SilentWorker } from "../core/ports/message-queue.ts";
import { rowsOf } from "./connections.ts";
import type { PostgresContext } from "./context.ts";
import { endLeases, type LeaseEnd } from "./leases.ts";
import { COMMIT, numbers, type Statement, texts } from "./pipeline.ts";
import { IDLE_LIMIT, NO_SYNC } from "./schema/sql.ts";

/** A scan for overdue leases starts this far before the oldest that was seen, as `ScanStarts` explains. */
const SLACK_MS = 10_000;
const FULL_SCAN_GAP_MS = 30_000;
/** How long the server may still be at work on a dequeue whose connection was lost. */
const DOUBT_MS = 60_000;

/** Keeps this worker's leases alive, with one row for them all, and ends those of silent workers. */
export class Workers {
  readonly #context: PostgresContext;
  readonly #onReturn: () => void;
  #scan = { fromMs: 0, lastFullMs: 0 };
  /** The receipts of failed dequeues, each with the time of the first search for its leases. */
  readonly #disowned = new Map<number, number | undefined>();

  /** `onReturn` is called when messages have gone back to their queues. */
  constructor(context: PostgresContext, onReturn: () => void) {
    this.#context = context;
    this.#onReturn = onReturn;
  }

  /** A failed dequeue may have leased messages that this worker never saw, and would keep alive for ever. */
  disown(receipt: number): void {
    this.#disowned.set(receipt, undefined);
  }

  async extendLeases(leaseMs: number): Promise<void> {
    const { connections, worker } = this.#context;
    await connections.write(this.#extend([worker], this.#now() + leaseMs));
  }

  async silent(): Promise<SilentWorker[]> {
    const { connections, schema, worker } = this.#context;
    await this.#returnDisowned();
    const nowMs = this.#now();
    const sinceFullMs = nowMs - this.#scan.lastFullMs; // Negative if the clock has been set back.
    const isFull = sinceFullMs >= FULL_SCAN_GAP_MS || sinceFullMs < 0;
    const holders = await connections.read([
      `select worker, min(lease_until), coalesce((select leases_until from ${schema}.workers where name = worker), 0)
       from ${schema}.messages where worker is not null and lease_until >= $1 and lease_until < $2 group by worker`,
      isFull ? 0 : this.#scan.fromMs,
      nowMs,
    ]);
    this.#scan = {
      fromMs: Math.min(nowMs, ...holders.map(([, oldestMs]) => Number(oldestMs))) - SLACK_MS,
      lastFullMs: isFull ? nowMs : this.#scan.lastFullMs,
    };
    const names = holders
      .filter(([name, , untilMs]) => name !== worker && Number(untilMs) < nowMs)
      .map(([name]) => name as string);
    // This writes what those workers would write to extend their leases, to show that they could.
    if (names.length > 0) await connections.write(this.#extend(names.sort(), 0));
    return names.map((name) => ({ name, hasExited: false }));
  }

  readonly recover: MessageQueue["recover"] = async (workers, next) => {
    const { connections, schema } = this.#context;
    const nowMs = this.#now();
    const recovered = await connections.use(async (connection) => {
      const results = await connection.run([
        ...connections.begin(),
        [`select ${IDLE_LIMIT}`],
        [
          `select event, queue, worker, receipt, attempts, crashes, lease_until from ${schema}.messages
           where worker is not null and worker in (
             select name from ${schema}.workers where name = any ($1::text[]) and leases_until < $2 order by name for update)`,
          texts(workers, ({ name }) => name),
          nowMs,
        ],
      ]);
      const ends = workers.flatMap(({ name }): LeaseEnd[] => {
        const held = rowsOf(results, -1).filter(([, , worker]) => worker === name);
        if (held.some((columns) => Number(columns.at(-1)) >= nowMs)) return [];
        return held.map(([seq, queue, , receipt, attempts, crashes]) => ({
          lease: {
            seq: Number(seq),
            queue: queue as string,
            worker: name,
            receipt: Number(receipt),
          },
          next: next({ attempts: Number(attempts), crashes: Number(crashes) }, held.length),
        }));
      });
      await connection.run([...endLeases(schema, ends), COMMIT]);
      return ends.length;
    });
    if (recovered > 0) this.#onReturn();
    return recovered;
  };

  #extend(names: readonly string[], untilMs: number): Statement {
    return [
      `insert into ${this.#context.schema}.workers as w (name, leases_until)
       select unnest($1::text[]), $2 from ${NO_SYNC}
       on conflict (name) do update set leases_until = greatest(w.leases_until, excluded.leases_until)`,
      texts(names, (name) => name),
      untilMs,
    ];
  }

  async #returnDisowned(): Promise<void> {
    const { connections, schema, worker } = this.#context;
    const receipts = [...this.#disowned];
    if (receipts.length === 0) return;
    const returned = await connections.write([
      `update ${schema}.messages set worker = null, receipt = null, lease_until = null
       where worker = $1 and receipt = any ($2::bigint[]) returning 1`,
      worker,
      numbers(receipts, ([receipt]) => receipt),
    ]);
    for (const [receipt, sinceMs = this.#now()] of receipts) {
      if (this.#now() - sinceMs > DOUBT_MS) this.#disowned.delete(receipt);
      else this.#disowned.set(receipt, sinceMs);
    }
    if (returned.length > 0) this.#onReturn();
  }

  #now(): number {
    return Math.floor(this.#context.host.clock.now());
  }
}
