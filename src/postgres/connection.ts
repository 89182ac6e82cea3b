import type { PoolClient } from "pg";
import { MAX_TIMER_MS } from "../core/limits.ts";
import { Pipeline, type Result, type Statement } from "./pipeline.ts";

/** A cut cable gives no error, so an answer that takes this long counts as a lost connection. */
export const ANSWER_MS = 15_000;

/** A client that is checked out of the pool. It must not be used after `release` or `destroy`. */
export class Connection {
  readonly client: PoolClient;
  /** Why the socket died, if it did. */
  failure: Error | undefined;
  #onEnd: (() => void) | undefined;

  constructor(client: PoolClient, onEnd: () => void) {
    this.client = client;
    this.#onEnd = onEnd;
    // Without a listener, a dying connection would kill the process.
    client.on("error", this.#onError);
  }

  /** Sends the statements in one round trip. */
  run(statements: readonly Statement[], timeoutMs = ANSWER_MS): Promise<Result[]> {
    return new Promise((resolve, reject) => {
      if (!this.#onEnd) throw this.failure ?? new Error("The connection has been closed.");
      const timer = setTimeout(() => {
        this.failure ??= new Error(`No answer came within ${timeoutMs / 1000} s.`);
        reject(this.failure);
        this.destroy();
      }, timeoutMs);
      const pipeline = new Pipeline(statements, (error, results) => {
        clearTimeout(timer);
        if (error) reject(error);
        else resolve(results);
      });
      // The pool's limit is meant for the user's queries, and would give up on a COMMIT that goes on.
      if (Object(this.client).connectionParameters.query_timeout)
        pipeline.query_timeout = MAX_TIMER_MS;
      this.client.query(pipeline);
    });
  }

  /** Returns the client, which must have no open transaction, to the pool. */
  release(): void {
    if (this.#onEnd && !this.failure) this.client.off("error", this.#onError);
    this.#end(this.failure !== undefined);
  }

  /** Closes the socket, which rolls back any open transaction. */
  destroy(): void {
    this.#end(true);
  }

  #end(isDestroyed: boolean): void {
    const onEnd = this.#onEnd;
    if (!onEnd) return;
    this.#onEnd = undefined;
    this.client.release(isDestroyed);
    onEnd();
  }

  readonly #onError = (error: Error): void => {
    this.failure ??= error;
  };
}
