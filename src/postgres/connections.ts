import type { Pool } from "pg";
import { OnceboxError } from "../core/errors.ts";
import type { Logger } from "../core/ports/runtime.ts";
import { ANSWER_MS, Connection } from "./connection.ts";
import { unavailable } from "./failures.ts";
import { BEGIN, COMMIT, type Columns, type Result, type Statement } from "./pipeline.ts";
import { type Asker, PoolShare } from "./pool-share.ts";
import type { Server } from "./server.ts";

const CONNECT_MS = 5000;

/** oncebox's share of a pool. Every method but `lend` rejects only with an OnceboxError. */
export class Connections {
  readonly location: string;
  /** The schema's name, quoted for SQL. */
  readonly schema: string;
  /** Whether the role had a `lock_timeout` at the start. */
  hasLockTimeout = false;
  readonly #server: Server;
  readonly #pool: Pool;
  readonly #log: Logger;
  readonly #share: PoolShare;
  /** Connections that are checked out, or have been asked for. */
  #inUse = 0;
  #onIdle: (() => void) | undefined;
  #isClosed = false;

  constructor(server: Server, log: Logger) {
    this.location = server.location;
    this.schema = `"${server.schema}"`;
    this.#server = server;
    this.#pool = server.pool;
    this.#log = log;
    this.#share = PoolShare.of(server.pool);
    this.#pool.on("error", this.#onIdleError);
  }

  /**
   * oncebox's processes often wait briefly for each other's locks, so the role's `lock_timeout`,
   * which is meant for the user's SQL, must not apply. The server gives up when the client does.
   */
  ownLockTimeout(timeoutMs: number): Statement[] {
    return this.hasLockTimeout ? [[`set local lock_timeout = ${timeoutMs}`]] : [];
  }

  /** Opens a transaction that holds only oncebox's own statements. */
  begin(timeoutMs = ANSWER_MS): Statement[] {
    return [BEGIN, ...this.ownLockTimeout(timeoutMs)];
  }

  /** One statement that writes nothing. */
  read(statement: Statement, timeoutMs?: number): Promise<Columns[]> {
    return this.use(async (connection) => rowsOf(await connection.run([statement], timeoutMs), 0));
  }

  /** One statement in a transaction of its own, whatever the server's default isolation level. */
  write(statement: Statement): Promise<Columns[]> {
    return this.transaction([statement]);
  }

  /** Commits the statements in one round trip, and returns the rows of the last. */
  transaction(statements: readonly Statement[], timeoutMs = ANSWER_MS): Promise<Columns[]> {
    const all = [...this.begin(timeoutMs), ...statements, COMMIT];
    return this.use(async (connection) => rowsOf(await connection.run(all, timeoutMs), -2));
  }

  /** `work` must end any transaction that it begins, unless it throws. */
  async use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await this.#checkOut("engine", ANSWER_MS);
    try {
      const value = await work(connection);
      connection.release();
      return value;
    } catch (error) {
      connection.destroy();
      throw unavailable(this.location, error);
    }
  }

  /** A connection for a handler's transaction. With no `maxWaitMs`, only the signal ends the wait. */
  lend(maxWaitMs: number | undefined, signal: AbortSignal): Promise<Connection> {
    return this.#checkOut(maxWaitMs === undefined ? "urgentHandler" : "handler", maxWaitMs, signal);
  }

  /** Waits for the connections in use, and ends the pool unless it is the user's. */
  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#inUse > 0)
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
      });
    if (this.#server.isOwnPool) await this.#pool.end();
    else this.#pool.off("error", this.#onIdleError);
  }

  async #checkOut(asker: Asker, maxWaitMs?: number, signal?: AbortSignal): Promise<Connection> {
    if (this.#isClosed) throw new OnceboxError("STOPPED", "The engine has stopped.");
    this.#inUse++;
    try {
      if (!this.#share.tryTake(asker) && !(await this.#share.waitToTake(asker, maxWaitMs, signal)))
        throw this.#poolTooSmall(maxWaitMs);
    } catch (error) {
      this.#endUse();
      throw error;
    }
    const giveBack = () => {
      this.#share.giveBack(asker);
      this.#endUse();
    };
    return new Promise((resolve, reject) => {
      let isLate = false;
      const fail = (cause: unknown) => {
        giveBack();
        reject(unavailable(this.location, cause));
      };
      const timer = setTimeout(() => {
        isLate = true;
        fail(
          new Error(
            `The pool gave no connection within ${CONNECT_MS / 1000} s. The server does not answer, or other code holds the whole pool.`,
          ),
        );
      }, CONNECT_MS);
      this.#pool.connect((error, client) => {
        clearTimeout(timer);
        if (isLate) client?.release();
        else if (client && !error) resolve(new Connection(client, giveBack));
        else fail(error);
      });
    });
  }

  #endUse(): void {
    if (--this.#inUse === 0) this.#onIdle?.();
  }

  #poolTooSmall(waitedMs = 0): OnceboxError {
    const { poolSize } = this.#server;
    return new OnceboxError(
      "STORE_UNAVAILABLE",
      `No connection came free within ${Math.round(waitedMs)} ms, in a pool of ${poolSize}. ` +
        "Enlarge the pool, or lower the concurrency of the consumers that call tx.client.",
    );
  }

  /** Without a listener, an idle connection that dies would kill the process. The pool replaces it. */
  readonly #onIdleError = (err: Error): void => this.#log.debug({ err }, "lost an idle connection");
}

export function rowsOf(results: readonly Result[], index: number): Columns[] {
  return results.at(index)?.rows ?? [];
}
