import type { AppModel } from "../app/model.ts";
import { invalidApp } from "../app/options.ts";
import { subscriptionsOf } from "../app/subscriptions.ts";
import type { Backend, Subscription } from "../core/ports/backend.ts";
import type { Indexes } from "../core/ports/ranges.ts";
import type { Host, Logger } from "../core/ports/runtime.ts";
import type { Reader, Row } from "../core/ports/store.ts";
import { openDatabase, unavailable } from "./database.ts";
import type { Database } from "./driver.ts";
import { GroupCommit } from "./group-commit.ts";
import { Health } from "./health.ts";
import { SqliteOperations } from "./operations.ts";
import { SqliteQueue } from "./queue.ts";
import { SqliteStore } from "./store.ts";
import { ThreadWrites } from "./thread/thread-writes.ts";
import { Versions } from "./versions.ts";

export interface OpenOptions {
  readonly create: boolean;
  readonly host: Host;
  readonly log: Logger;
  /** How many writes at one time send the next ones to the writer thread. Without it there is no thread. */
  readonly threadAtWrites?: number | undefined;
}

export class SqliteBackend implements Backend {
  readonly db: Database;
  readonly group: GroupCommit;
  readonly store: SqliteStore;
  readonly lookahead: Reader;
  readonly ranges: Indexes;
  readonly queue: SqliteQueue;
  readonly operations: SqliteOperations;
  readonly #historyMs: number;
  readonly #host: Host;
  readonly #log: Logger;
  readonly #versions: Versions;
  readonly #health: Health;
  #hasAnnounced = false;

  static async open(model: AppModel, path: string, options: OpenOptions): Promise<SqliteBackend> {
    const backend = new SqliteBackend(model, await openDatabase(path, options), options);
    try {
      const changed = [...model.tables.values()].find((table) => !backend.store.hasSameKey(table));
      const fix = "Restore the key, or use a new table name.";
      if (changed) throw invalidApp(changed, `has rows in ${path} under another key. ${fix}`);
      await backend.#sayWhichFile(model.name, path);
      return backend;
    } catch (error) {
      await backend.close();
      throw error;
    }
  }

  private constructor(model: AppModel, db: Database, { host, log, threadAtWrites }: OpenOptions) {
    const [own, keepsHistory] = [subscriptionsOf(model), model.historyMs > 0];
    const group = new GroupCommit(db);
    const versions = new Versions(group, own);
    const queue = new SqliteQueue(group, host, keepsHistory);
    if (threadAtWrites !== undefined) {
      const setup = { path: db.name, worker: queue.worker, subscriptions: own, keepsHistory };
      queue.thread = new ThreadWrites({
        group,
        queue,
        setup,
        clock: host.clock,
        log,
        atWrites: threadAtWrites,
      });
    }
    this.db = db;
    this.group = group;
    this.queue = queue;
    this.store = new SqliteStore(group, queue, versions.inTransaction);
    this.lookahead = this.store.ahead;
    this.ranges = this.store.indexes;
    const runtime = { ...host, store: this.store };
    this.operations = new SqliteOperations({ model, group, queue, versions, runtime });
    this.#historyMs = model.historyMs;
    this.#host = host;
    this.#log = log;
    this.#versions = versions;
    this.#health = new Health(group);
  }

  async subscriptions(): Promise<readonly Subscription[]> {
    try {
      return this.#versions.subscriptions;
    } catch (error) {
      throw unavailable(this.db, error);
    }
  }

  readonly announce: Backend["announce"] = (process, renew) => {
    this.#hasAnnounced = true;
    const written = this.group.run(() => {
      this.#versions.replaceSubscriptions(renew);
      this.#versions.setProcess(this.queue.worker, process, this.#host.clock.now());
    });
    return written.finally(() => this.#versions.forget());
  };

  async dueTimers(nowMs: number, limit: number): Promise<Row[]> {
    return this.store.dueTimers(nowMs, limit);
  }

  async prune(): Promise<boolean> {
    const nowMs = this.#host.clock.now();
    const [moreRows, moreEvents] = await Promise.all([
      this.store.prune(nowMs),
      this.operations.history.prune(nowMs - this.#historyMs),
      this.queue.finished.saveTotals(),
    ]);
    return moreRows || moreEvents;
  }

  problem(): Promise<string | undefined> {
    return this.#health.problem();
  }

  async close(): Promise<void> {
    if (this.#hasAnnounced) {
      const leave = () =>
        this.#versions.setProcess(this.queue.worker, undefined, this.#host.clock.now());
      await Promise.all([this.queue.finished.saveTotals(), this.group.run(leave)]).catch((err) =>
        this.#log.error({ err }, "could not record the stop"),
      );
    }
    await this.queue.thread?.close();
    await this.group.close();
    this.db.close();
  }

  /** Another app's file is not refused, since this may be that app under a new name. */
  async #sayWhichFile(app: string, db: string): Promise<void> {
    const name = this.db.prepare<[], string>("SELECT name FROM app").pluck();
    const claim = () => this.db.prepare("INSERT INTO app VALUES (?)").run(app);
    // Another process may name the file between the read and the write.
    const maker =
      name.get() ??
      (await this.group.run(() => {
        const first = name.get();
        if (first === undefined) claim();
        return first;
      }));
    this.#log.info(
      { app, db },
      maker === undefined ? "using SQLite, with a new file" : "using SQLite",
    );
    if (maker !== undefined && maker !== app)
      this.#log.warn({ db }, `The app "${maker}" made this file, not "${app}". Check --db.`);
  }
}
