import type * as Port from "../core/ports/message-queue.ts";
import { Batcher, type Member } from "./batcher.ts";
import { deleteMessages } from "./commits.ts";
import type { PostgresContext } from "./context.ts";
import { DequeueGaps } from "./dequeue-gaps.ts";
import { toEnvelope } from "./events.ts";
import { endLeases, type Leased, type LeaseEnd, storedState } from "./leases.ts";
import { type Columns, numbers, type Statement, texts } from "./pipeline.ts";
import { QueueHeads } from "./queue-heads.ts";
import { Workers } from "./workers.ts";

type Wake = Parameters<Port.MessageQueue["wake"]>;

/** The queue port on PostgreSQL. */
export class PostgresQueue implements Port.MessageQueue {
  readonly heads: QueueHeads;
  /** How many messages this process has finished. */
  finished = 0;
  readonly #context: PostgresContext;
  readonly #workers: Workers;
  readonly #ends = new Batcher<LeaseEnd & { readonly isAck?: boolean }, void>((members) =>
    this.#endLeases(members),
  );
  readonly #wakes = new Batcher<Wake, void>((members) => this.#wake(members));
  readonly #gaps = new DequeueGaps();
  #receipts = 0;

  constructor(context: PostgresContext) {
    this.#context = context;
    this.heads = new QueueHeads(context);
    this.#workers = new Workers(context, () => this.heads.changed([], true));
  }

  watch(queues: readonly string[], listener: Port.QueueListener): () => void {
    return this.heads.watch(queues, listener);
  }

  async dequeue(demands: () => readonly Port.Demand[], leaseMs: number): Promise<void> {
    await this.#gaps.wait();
    const receipt = ++this.#receipts;
    let wanted: readonly Port.Demand[] | undefined;
    const unadmitted: Leased[] = [];
    try {
      await this.heads.refresh({
        statements: () => {
          wanted = demands();
          return wanted.map((demand) => this.#lease(demand, receipt, leaseMs));
        },
        onRows: (rows) => {
          const admitted = (wanted ?? []).flatMap((demand, index) => {
            const messages = this.#toMessages(demand.queue, rows[index] ?? [], receipt);
            const refused = messages.findIndex((message) => !demand.admit(message));
            // The server has leased them all already, so the rest must be put back.
            if (refused !== -1) unadmitted.push(...messages.splice(refused));
            return messages;
          });
          this.#gaps.dequeued(
            admitted,
            wanted?.some(({ count }, index) => rows[index]?.length === count) ?? false,
          );
        },
      });
      await Promise.all(unadmitted.map((lease) => this.#ends.add({ lease })));
    } catch (error) {
      if (wanted) this.#workers.disown(receipt);
      throw error;
    }
  }

  ack(message: Port.ReceivedMessage): Promise<void> {
    this.handlersEnded([message]);
    return this.#ends.add({ lease: message as Leased, isAck: true });
  }

  nack(message: Port.ReceivedMessage, next: Port.NextState): Promise<void> {
    this.handlersEnded([message]);
    return this.#ends.add({ lease: message as Leased, next });
  }

  /** Call it for messages that a commit is about to ack. */
  handlersEnded(messages: readonly Port.ReceivedMessage[]): void {
    this.#gaps.ended(messages);
    this.finished += messages.length;
  }

  wake(...wake: Wake): Promise<void> {
    return this.#wakes.add(wake);
  }

  async pause(queue: string, untilMs: number): Promise<void> {
    const { connections, schema } = this.#context;
    await connections.write([
      `insert into ${schema}.pauses as p values ($1, $2) on conflict (queue)
       do update set until = case when $2 = 0 then 0 else greatest(p.until, $2) end`,
      queue,
      untilMs,
    ]);
    this.heads.changed([]);
  }

  extendLeases(leaseMs: number): Promise<void> {
    return this.#workers.extendLeases(leaseMs);
  }

  silentWorkers(): Promise<Port.SilentWorker[]> {
    return this.#workers.silent();
  }

  readonly recover: Port.MessageQueue["recover"] = (workers, next) =>
    this.#workers.recover(workers, next);

  async ended(): Promise<void> {
    await Promise.all([this.#ends.ended(), this.#wakes.ended(), this.heads.close()]);
  }

  #lease({ queue, state, type, count }: Port.Demand, receipt: number, leaseMs: number): Statement {
    const { schema, worker, host } = this.#context;
    const now = Math.floor(host.clock.now());
    return [
      `select * from ${schema}.lease($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
      queue,
      storedState(state, type),
      ...(state === "waiting" ? this.heads.scanStart(queue) : [0, 0]),
      state === "unwanted" ? Number.MAX_SAFE_INTEGER : now,
      count,
      worker,
      receipt,
      now,
      leaseMs,
    ];
  }

  #toMessages(queue: string, rows: readonly Columns[], receipt: number): Leased[] {
    const { worker } = this.#context;
    return rows.map(([seq, attempts, crashes, ...event]) => ({
      seq: Number(seq),
      queue,
      worker,
      receipt,
      attempts: Number(attempts),
      crashes: Number(crashes),
      event: toEnvelope(event),
    }));
  }

  async #wake(members: Member<Wake, void>[]): Promise<void> {
    const { connections, schema, host } = this.#context;
    const wakes = members.map(({ item }) => item);
    // A time in the past could be before the start of the next scan.
    const nowMs = host.clock.now();
    await connections.write([
      `select ${schema}.wake($1, $2, $3, $4)`,
      texts(wakes, ([queue]) => queue),
      texts(wakes, ([, group]) => group),
      numbers(wakes, ([, , count]) => count),
      numbers(wakes, ([, , , atMs]) => Math.ceil(Math.max(atMs, nowMs))),
    ]);
    this.heads.changed(wakes.filter(([, , , atMs]) => atMs <= nowMs).map(([queue]) => queue));
    for (const { resolve } of members) resolve();
  }

  async #endLeases(
    members: Member<LeaseEnd & { readonly isAck?: boolean }, void>[],
  ): Promise<void> {
    const { connections, schema, worker } = this.#context;
    const ends = members.map(({ item }) => item);
    const acks = ends.filter(({ isAck }) => isAck).map(({ lease }) => lease as Leased);
    const others = ends.filter(({ isAck }) => !isAck);
    const statements = [...deleteMessages(schema, acks, worker), ...endLeases(schema, others)];
    await connections.transaction(statements);
    // A message that is put back keeps its time, which may be before the start of the next scan.
    if (others.length > 0)
      this.heads.changed(
        [],
        others.some(({ next }) => !next),
      );
    if (
      ends.some(({ lease, isAck, next }) => lease.event?.orderKey && (isAck || next?.leavesOrder))
    )
      this.heads.filledOutbox();
    for (const { resolve } of members) resolve();
  }
}
