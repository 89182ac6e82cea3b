import { hostname } from "node:os";
import type { AppModel } from "../app/model.ts";
import { invalidApp } from "../app/options.ts";
import { subscriptionsOf } from "../app/subscriptions.ts";
import { keyOf, storedNameOf } from "../core/data/row.ts";
import { tryRead } from "../core/errors.ts";
import type { Backend, Subscription } from "../core/ports/backend.ts";
import type { Host, Logger } from "../core/ports/runtime.ts";
import type { Reader, Row } from "../core/ports/store.ts";
import type { Transactions } from "../core/ports/transactions.ts";
import { addressOf } from "./addresses.ts";
import { addTimer, addToOutbox, cancelTimer } from "./caller.ts";
import { Connections } from "./connections.ts";
import type { PostgresContext } from "./context.ts";
import { healthCheck } from "./health.ts";
import { PostgresIndexes } from "./indexes.ts";
import { PostgresOperations } from "./operations.ts";
import { texts } from "./pipeline.ts";
import { prepare } from "./prepare.ts";
import { PostgresQueue } from "./queue.ts";
import { checkPoolSize, type PostgresSettings, type Server, serverOf } from "./server.ts";
import { PostgresStore } from "./store.ts";
import { PostgresTransaction } from "./transaction.ts";
import { subscriptionsText, Versions } from "./versions.ts";

/** A process that has nothing to prune skips this many turns, and so keeps an idle database quiet. */
const IDLE_PRUNE_SKIPS = 9;

export interface OpenOptions {
  /** Whether to make or upgrade the schema. */
  readonly migrate: boolean;
  readonly host: Host;
  readonly log: Logger;
  /** Is told the server's time, and the host's time when that was asked for. */
  readonly onServerTime?: (serverMs: number, sentMs: number) => void;
}

export class PostgresBackend implements Backend {
  readonly context: PostgresContext;
  readonly store: PostgresStore;
  readonly lookahead: Reader;
  readonly ranges: PostgresIndexes;
  readonly queue: PostgresQueue;
  readonly operations: PostgresOperations;
  readonly transactions: Transactions;
  readonly problem: Backend["problem"];
  /** The schema's format before it was opened, or 0 if it did not exist. */
  formatFound = 0;
  readonly #versions: Versions;
  #hasAnnounced = false;
  #pruned = { skips: 0, finished: 0 };

  static async open(
    model: AppModel,
    settings: PostgresSettings,
    options: OpenOptions,
  ): Promise<PostgresBackend> {
    const server = await serverOf(settings);
    const backend = new PostgresBackend(model, server, options);
    try {
      checkPoolSize(model, server);
      backend.formatFound = await prepare(backend.context.connections, server, options.migrate);
      await backend.subscriptions(); // This sets the clock.
      await backend.#checkKeys();
      await backend.#sayWhichDatabase();
      return backend;
    } catch (error) {
      await backend.close();
      throw error;
    }
  }

  private constructor(model: AppModel, server: Server, { host, log, onServerTime }: OpenOptions) {
    const connections = new Connections(server, log);
    const { schema } = connections;
    const worker = `${hostname()} ${process.pid} ${host.newId().slice(-12)}`;
    const ownSubscriptions = subscriptionsText(subscriptionsOf(model));
    const context = { model, server, connections, schema, host, log, worker, ownSubscriptions };
    const queue = new PostgresQueue(context);
    this.context = context;
    this.queue = queue;
    this.store = new PostgresStore(context, queue);
    this.lookahead = this.store.ahead;
    this.ranges = new PostgresIndexes(context);
    this.#versions = new Versions(context, onServerTime);
    this.operations = new PostgresOperations(context, {
      store: this.store,
      queue,
      versions: this.#versions,
    });
    this.problem = healthCheck(connections);
    this.transactions = {
      begin: (request) => PostgresTransaction.begin(context, queue, request),
      async emit(caller, event, hasGivenId, timer) {
        if (timer)
          await addTimer(
            schema,
            caller,
            timer,
            hasGivenId ? event.id : undefined,
            model.retentionMs,
          );
        else await addToOutbox(schema, caller, event, hasGivenId);
        queue.heads.expectOutbox();
      },
      cancel: (caller, timer) => cancelTimer(schema, caller, timer),
    };
  }

  subscriptions(): Promise<readonly Subscription[]> {
    return this.#versions.subscriptions();
  }

  readonly announce: Backend["announce"] = (process, renew) => {
    this.#hasAnnounced = true;
    return this.#versions.announce(process, renew);
  };

  async dueTimers(nowMs: number, limit: number): Promise<Row[]> {
    const { connections, schema } = this.context;
    const text = `select ${schema}.due_timers($1, $2, $3)`;
    const rows = await connections.write([
      text,
      this.queue.heads.timersStartMs,
      Math.floor(nowMs),
      limit,
    ]);
    return rows.map(([value]) => JSON.parse(value as string));
  }

  async prune(): Promise<boolean> {
    const { connections, schema, host, model } = this.context;
    const { finished } = this.queue;
    if (this.#pruned.skips-- > 0 && finished === this.#pruned.finished) return false;
    const [[pruned, mayBeMore] = []] = await connections.write([
      `select * from ${schema}.prune($1, $2)`,
      Math.floor(host.clock.now()),
      Math.ceil(model.historyMs),
    ]);
    this.#pruned = { skips: Number(pruned) > 0 ? 0 : IDLE_PRUNE_SKIPS, finished };
    return mayBeMore === "t";
  }

  async close(): Promise<void> {
    const { connections, log } = this.context;
    await this.store.ended();
    await this.queue.ended();
    if (this.#hasAnnounced)
      await this.#versions
        .withdraw()
        .catch((err) => log.error({ err }, "could not record the stop"));
    await connections.close();
  }

  /** Refuses a table whose rows were stored under another key than it declares now. */
  async #checkKeys(): Promise<void> {
    const { model, connections, schema, server } = this.context;
    const tables = [...model.tables.values()];
    const samples = await connections.read([
      `select n, key, sort, value from unnest($1::text[]) with ordinality t (name, n),
       lateral (select * from ${schema}.rows where tbl = name order by key, sort limit 1) r`,
      texts(tables, storedNameOf),
    ]);
    for (const [n, key, sort, value] of samples) {
      const table = tables[Number(n) - 1];
      const address =
        table && tryRead(() => addressOf(table, keyOf(table, JSON.parse(value as string))));
      if (table && !(address && address.key === key && address.sort === sort))
        throw invalidApp(
          table,
          `has rows at ${server.location} under another key. Restore the key, or use a new table name.`,
        );
    }
  }

  /** Another app's schema is not refused, since this may be that app under a new name. */
  async #sayWhichDatabase(): Promise<void> {
    const { model, connections, schema, server, log } = this.context;
    const claim = `update ${schema}.app set name = coalesce(name, $1) returning name`;
    const [[stored] = []] = await connections.read([`select name from ${schema}.app`]);
    const maker = stored ?? (await connections.write([claim, model.name]))[0]?.[0];
    const fields = { app: model.name, db: server.location, schema: server.schema };
    log.info(
      fields,
      this.formatFound === 0 ? "using PostgreSQL, with a new schema" : "using PostgreSQL",
    );
    if (maker !== model.name)
      log.warn(
        fields,
        `The app "${maker}" made this schema, not "${model.name}". Give each app its own schema.`,
      );
  }
}
