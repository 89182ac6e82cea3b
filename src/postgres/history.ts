import {
  type History,
  type HistoryExtent,
  type HistoryRange,
  type KeptEvent,
  type ReplayDestination,
  refOf,
  seqOf,
  startOf,
} from "../core/ports/history.ts";
import type { Store } from "../core/ports/store.ts";
import { removeTimer, type TimerRow } from "../core/timers.ts";
import type { PostgresContext } from "./context.ts";
import { EVENT_COLUMNS, toEnvelope } from "./events.ts";
import { IN_INDEX_ORDER, OPERATOR_MS, PAGE_ITEMS, pageOf } from "./pages.ts";
import { numbers, type Statement } from "./pipeline.ts";
import type { PostgresQueue } from "./queue.ts";
import { toNullable, toText } from "./text.ts";

export class PostgresHistory implements History {
  readonly gaps = [];
  readonly #context: PostgresContext;
  readonly #queue: PostgresQueue;
  readonly #store: Store;

  constructor(context: PostgresContext, queue: PostgresQueue, store: Store) {
    this.#context = context;
    this.#queue = queue;
    this.#store = store;
  }

  async *read(range: HistoryRange): AsyncIterable<readonly KeptEvent[]> {
    for (let { after } = range; ; ) {
      const rows = await this.#run(IN_INDEX_ORDER, this.#readPage({ ...range, after }));
      const page = rows.map(([timeMs, seq, ...event]) => ({
        event: toEnvelope(event),
        ref: refOf(`${timeMs}`, `${seq}`),
      }));
      after = page.at(-1)?.ref;
      if (after === undefined) return;
      yield page;
    }
  }

  async extent(sinceMs: number): Promise<HistoryExtent> {
    const [[count, oldestMs, newestMs] = []] = await this.#run([
      `select count(*), min(kept_at), max(kept_at) from ${this.#context.schema}.events where kept_at >= $1`,
      sinceMs,
    ]);
    const time = (ms: unknown) => (ms === null ? undefined : Number(ms));
    return { count: Number(count), oldestMs: time(oldestMs), newestMs: time(newestMs) };
  }

  async notIn(queue: string, page: readonly KeptEvent[]): Promise<KeptEvent[]> {
    const { connections, schema } = this.#context;
    const rows = await connections.read([
      `select ${schema}.in_queue($1, $2)`,
      numbers(page, seqOf),
      queue,
    ]);
    const queued = new Set(rows.flat().map(Number));
    return page.filter((kept) => !queued.has(seqOf(kept)));
  }

  async replay({ queue, again }: ReplayDestination, page: readonly KeptEvent[]): Promise<number> {
    const { schema, ownSubscriptions, host } = this.#context;
    const [[sent] = []] = await this.#run([
      `select ${schema}.replay($1, $2, $3, $4, $5)`,
      numbers(page, seqOf),
      ownSubscriptions,
      Math.floor(host.clock.now()),
      queue,
      toNullable(again),
    ]);
    this.#queue.heads.changed([queue]);
    return Number(sent);
  }

  async forget(page: readonly KeptEvent[]): Promise<number> {
    const { schema } = this.#context;
    const text = `select ${schema}.leave_history($1) union select ${schema}.in_queue($1, null)`;
    return (await this.#run([text, numbers(page, seqOf)])).length;
  }

  forgetTimer(timer: TimerRow): Promise<boolean> {
    return removeTimer(this.#store, timer);
  }

  /** The event of a dead letter that was just discarded would otherwise wait for a running process. */
  async scrub(): Promise<string[]> {
    const { schema, host } = this.#context;
    const prune: Statement = [
      `select may_be_more from ${schema}.prune($1, null)`,
      Math.floor(host.clock.now()),
    ];
    while ((await this.#run(prune))[0]?.[0] === "t");
    return [
      "PostgreSQL's deleted rows until VACUUM reuses their space, its write-ahead log, and its replicas' copies of both.",
    ];
  }

  #readPage(range: HistoryRange): Statement {
    const { sinceMs, untilMs, type, id, newestFirst, pageSize = PAGE_ITEMS } = range;
    const events = `select * from ${this.#context.schema}.events`;
    const kept = `kept_at between $1 and $2 and (kept_at, seq) ${newestFirst ? "<" : ">"} ($3, $4)`;
    // The offset keeps the planner from walking the index of times in search of one id.
    const select =
      id !== undefined
        ? `select * from (${events} where hashtext(id) = hashtext($5) and kept_at is not null offset 0) e where ${kept} and id = $5`
        : `${events} where ${kept}${type === undefined ? "" : " and hashtext(type) = hashtext($5)"}`;
    const order = newestFirst ? "kept_at desc, seq desc" : "kept_at, seq";
    const page = pageOf(select, order, "octet_length(raw)", Math.min(pageSize, PAGE_ITEMS));
    const narrowedBy = id ?? type;
    return [
      `select kept_at, seq, ${EVENT_COLUMNS} from ${page} e order by ${order}`,
      sinceMs,
      untilMs,
      ...startOf(range),
      ...(narrowedBy === undefined ? [] : [toText(narrowedBy)]),
    ];
  }

  #run(...statements: Statement[]) {
    return this.#context.connections.transaction(statements, OPERATOR_MS);
  }
}
