import { droppedTypeReporter } from "../core/dropped-types.ts";
import type { QueueListener } from "../core/ports/message-queue.ts";
import { rowsOf } from "./connections.ts";
import type { PostgresContext } from "./context.ts";
import { Notifications } from "./notifications.ts";
import { BEGIN, COMMIT, type Columns, numbers, type Statement, texts } from "./pipeline.ts";
import { type Position, ScanStarts, START } from "./scan-starts.ts";
import { fromText } from "./text.ts";

/** After a change, polls come this soon, and then at doubling gaps. Not every commit notifies. */
const FIRST_POLL_MS = 10;
const IDLE_POLL_MS = 600;
const DUE_NOW = { waitingDueMs: 0 };

/** Statements that share a round trip with the reading of the heads. */
interface Dequeue {
  statements(): Statement[];
  onRows(rows: Columns[][]): void;
}

interface Heads {
  readonly queues: {
    waiting: Position | null;
    replayed: number | null;
    suspect: number | null;
    unwanted: string[];
    paused: number;
  }[];
  readonly timer: number | null;
  readonly outbox: number | null;
  readonly tookMs: number;
}

/** Tells a listener what each queue has to offer, and routes the outbox, which feeds the queues. */
export class QueueHeads {
  readonly #context: PostgresContext;
  readonly #starts = new ScanStarts();
  readonly #notifications: Notifications;
  readonly #reportDropped: ReturnType<typeof droppedTypeReporter>;
  #watch: { queues: readonly string[]; listener: QueueListener } | undefined;
  /** Queues that have got a message since the current refresh began. Its answer may not show that. */
  readonly #filled = new Set<string>();
  #mayHaveOutbox = true;
  #refreshed: Promise<unknown> = Promise.resolve();
  #poll = { gapMs: FIRST_POLL_MS, atMs: Infinity, cancel() {} };

  constructor(context: PostgresContext) {
    this.#context = context;
    this.#reportDropped = droppedTypeReporter(context.log);
    this.#notifications = new Notifications(context, (outboxEvent) => {
      if (outboxEvent !== undefined) this.#noteOutbox(outboxEvent);
      this.#report(this.#watch?.queues ?? []);
    });
  }

  watch(queues: readonly string[], listener: QueueListener): () => void {
    this.#watch = { queues, listener };
    if (queues.length > 0) this.#notifications.listen();
    this.#pollNow();
    return () => {
      this.#watch = undefined;
      this.#poll.cancel();
    };
  }

  scanStart(queue: string): Position {
    return this.#starts.of(queue);
  }

  /** This process has changed some messages, and has added messages to the `filled` queues. */
  changed(filled: readonly string[], needsFullScan = false): void {
    if (needsFullScan) this.#starts.askForFullScan();
    this.#notifications.sendSoon();
    this.#report(filled);
  }

  get timersStartMs(): number {
    return this.#starts.timersMs;
  }

  /** This process has committed work for the outbox, which may make any queue's message due. */
  filledOutbox(): void {
    this.#mayHaveOutbox = true;
    this.#report(this.#watch?.queues ?? []);
  }

  /** A caller's transaction has an event, and may commit at any moment. */
  expectOutbox(): void {
    this.#report([]);
  }

  /** Routes the outbox, makes a dequeue if there is one, and reports the heads, in one round trip. */
  refresh(dequeue?: Dequeue): Promise<void> {
    const done = this.#refreshed.then(() => this.#refresh(dequeue));
    this.#refreshed = done.catch(() => {});
    return done.finally(() => this.#setPoll(true));
  }

  async close(): Promise<void> {
    this.#watch = undefined;
    this.#poll.cancel();
    await this.#refreshed;
    await this.#notifications.close();
  }

  #refresh(dequeue: Dequeue | undefined): Promise<void> {
    const { connections, host } = this.#context;
    return connections.use(async (connection) => {
      const leases = dequeue?.statements() ?? [];
      const queues = this.#watch?.queues ?? [];
      const nowMs = Math.floor(host.clock.now());
      const isFull = this.#starts.isFullScanDue(nowMs);
      if (isFull) this.#starts.beganFullScan(nowMs);
      const routing = this.#mayHaveOutbox ? [BEGIN, this.#routeOutbox(nowMs), COMMIT] : [];
      this.#mayHaveOutbox = false;
      this.#filled.clear();
      // Routing commits first, so that its lock is not held while a slow client reads the payloads.
      const leasing = leases.length > 0 ? [...connections.begin(), ...leases, COMMIT] : [];
      const results = await connection.run([
        ...routing,
        ...leasing,
        this.#readHeads(queues, isFull),
      ]);

      if (routing.length > 0) this.#routed(rowsOf(results, 1)[0] ?? []);
      dequeue?.onRows(results.slice(-2 - leases.length, -2).map(({ rows }) => rows));
      const heads: Heads = JSON.parse(rowsOf(results, -1)[0]?.[0] as string);
      if (isFull) this.#starts.fullScanTook(heads.tookMs);
      this.#reportHeads(queues, heads, nowMs);
    });
  }

  #routeOutbox(nowMs: number): Statement {
    const { schema, ownSubscriptions, model } = this.#context;
    const text = `select * from ${schema}.route_outbox($1, $2, $3, $4)`;
    return [text, ownSubscriptions, nowMs, this.#starts.outbox, Math.ceil(model.retentionMs)];
  }

  #routed([lastEvent, hasChanged, unwanted]: Columns): void {
    for (const [type, id] of Object.entries<string>(JSON.parse(unwanted ?? "{}")))
      this.#reportDropped({ id, type });
    if (lastEvent) this.#starts.routedUpTo(Number(lastEvent));
    if (hasChanged !== "t") return;
    this.#notifications.sendSoon();
    this.#poll.gapMs = FIRST_POLL_MS;
  }

  #readHeads(queues: readonly string[], isFull: boolean): Statement {
    const starts = queues.map((queue) => (isFull ? START : this.#starts.of(queue)));
    return [
      `select ${this.#context.schema}.heads($1, $2, $3, $4, $5)`,
      texts(queues, (queue) => queue),
      numbers(starts, ([atMs]) => atMs),
      numbers(starts, ([, event]) => event),
      isFull ? 0 : this.#starts.outbox,
      isFull ? 0 : this.#starts.timersMs,
    ];
  }

  #reportHeads(queues: readonly string[], heads: Heads, nowMs: number): void {
    if (heads.outbox !== null) this.#noteOutbox(heads.outbox);
    this.#starts.sawTimer(heads.timer, nowMs);
    this.#watch?.listener.onTimers(heads.timer ?? Infinity);
    heads.queues.forEach(({ waiting, replayed, suspect, unwanted, paused }, index) => {
      const queue = queues[index] as string;
      this.#starts.sawHead(queue, waiting, nowMs);
      const mayHaveMore = this.#filled.has(queue) || heads.outbox !== null;
      this.#watch?.listener.onChange(queue, {
        waitingDueMs: mayHaveMore ? 0 : Math.min(waiting?.[0] ?? Infinity, replayed ?? Infinity),
        suspectDueMs: suspect ?? Infinity,
        unwantedTypes: unwanted.map(fromText),
        pausedUntilMs: paused,
      });
    });
  }

  #noteOutbox(event: number): void {
    this.#mayHaveOutbox = true;
    this.#starts.sawInOutbox(event);
    this.#poll.gapMs = FIRST_POLL_MS;
  }

  /** Says that these queues may have a due message. The worker's dequeue then finds out. */
  #report(filled: readonly string[]): void {
    this.#poll.gapMs = FIRST_POLL_MS;
    this.#setPoll(false);
    for (const queue of filled) {
      this.#filled.add(queue);
      this.#watch?.listener.onChange(queue, DUE_NOW);
    }
  }

  /** A refresh puts the next poll off. Anything else can only bring it forward. */
  #setPoll(isAfterRefresh: boolean): void {
    const { clock } = this.#context.host;
    const { gapMs, atMs, cancel } = this.#poll;
    if (!this.#watch || (!isAfterRefresh && atMs <= clock.now() + gapMs)) return;
    cancel();
    this.#poll = { gapMs, atMs: clock.now() + gapMs, cancel: clock.after(gapMs, this.#pollNow) };
  }

  readonly #pollNow = (): void => {
    this.#poll.gapMs = Math.min(2 * this.#poll.gapMs, IDLE_POLL_MS);
    this.refresh().catch((error) => this.#watch?.listener.onError(error));
  };
}
