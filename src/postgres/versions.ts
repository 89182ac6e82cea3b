import { subscriptionId } from "../app/subscriptions.ts";
import {
  type Backend,
  PRESENCE_MS,
  type StoredSubscription,
  type Subscription,
} from "../core/ports/backend.ts";
import type { RunningProcess } from "../core/ports/operations.ts";
import { rowsOf } from "./connections.ts";
import type { PostgresContext } from "./context.ts";
import { COMMIT, type Statement } from "./pipeline.ts";
import { IDLE_LIMIT, lockKey, NO_SYNC, NOW_MS } from "./schema/sql.ts";
import { fromText, toText } from "./text.ts";

/** The row of a worker that has been silent this long is deleted. Its leases count as overdue all the same. */
const FORGET_WORKER_MS = 3_600_000;

export function subscriptionsText(subscriptions: readonly Subscription[]): string {
  return JSON.stringify(subscriptions.map((one) => ({ ...one, pattern: toText(one.pattern) })));
}

function parseSubscriptions(text: string | null | undefined): StoredSubscription[] {
  const stored: StoredSubscription[] = JSON.parse(text ?? "[]");
  return stored.map((one) => ({ ...one, pattern: fromText(one.pattern) }));
}

/** The processes that run the app, and their subscriptions. */
export class Versions {
  readonly #context: PostgresContext;
  readonly #onServerTime: ((serverMs: number, sentMs: number) => void) | undefined;

  constructor(context: PostgresContext, onServerTime?: (serverMs: number, sentMs: number) => void) {
    this.#context = context;
    this.#onServerTime = onServerTime;
  }

  /** It also reads the server's clock, which the engine thus does every few seconds. */
  async subscriptions(): Promise<Subscription[]> {
    const { connections, schema, host, ownSubscriptions } = this.#context;
    const sentMs = host.clock.now();
    const [[stored, serverMs] = []] = await connections.read([
      `select subscriptions, ${NOW_MS} from ${schema}.app`,
    ]);
    this.#onServerTime?.(Number(serverMs), sentMs);
    return [...parseSubscriptions(ownSubscriptions), ...parseSubscriptions(stored)];
  }

  readonly announce: Backend["announce"] = (process, renew) => {
    const { connections, schema, worker, host } = this.#context;
    return connections.use(async (connection) => {
      const read = await connection.run([
        ...connections.begin(),
        [`select subscriptions, ${IDLE_LIMIT} from ${schema}.app for update`],
      ]);
      const stored = parseSubscriptions(rowsOf(read, -1)[0]?.[0]);
      const renewed = renew(stored);
      const known = new Set(stored.map(subscriptionId));
      const isAdding = renewed.some((one) => !known.has(subscriptionId(one)));
      // A renewal need not survive a crash of the server. A new subscription must, and waits for
      // the commits that were routed without it.
      const care = isAdding
        ? `pg_advisory_xact_lock(${lockKey(schema, "subscriptions")})`
        : NO_SYNC;
      const nowMs = Math.floor(host.clock.now());
      const write: Statement = [
        `with subscribed as (update ${schema}.app set subscriptions = $1),
         forgotten as (
           delete from ${schema}.workers where name != $2 and name in (
             select name from ${schema}.workers where greatest(seen_at, leases_until) between 1 and $6 for update skip locked))
         insert into ${schema}.workers (name, seen_at, definition, queues) values ($2, $3, $4, $5)
         on conflict (name) do update set seen_at = $3, definition = $4, queues = $5 returning ${care}`,
        subscriptionsText(renewed),
        worker,
        nowMs,
        process.definition,
        JSON.stringify(process.queues),
        nowMs - FORGET_WORKER_MS,
      ];
      await connection.run([write, COMMIT]);
    });
  };

  async withdraw(): Promise<void> {
    const { connections, schema, worker } = this.#context;
    await connections.write([`delete from ${schema}.workers where name = $1`, worker]);
  }

  async processes(): Promise<RunningProcess[]> {
    const { connections, schema, host } = this.#context;
    const rows = await connections.read([
      `select definition, queues from ${schema}.workers where seen_at >= $1 order by name`,
      Math.floor(host.clock.now()) - PRESENCE_MS,
    ]);
    return rows.map(([definition, queues]) => ({
      definition: definition as string,
      queues: JSON.parse(queues as string),
    }));
  }
}
