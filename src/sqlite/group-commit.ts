import { isOnceboxError, OnceboxError } from "../core/errors.ts";
import { LOCK_PATIENCE_MS, unavailable } from "./database.ts";
import type { Database } from "./driver.ts";
import { isBusy } from "./failures.ts";
import { type FileIdentity, identityOf } from "./file-identity.ts";

/** Bounds how long one transaction keeps the event loop and the write lock. */
export const MAX_GROUP = 1000;

interface Member {
  /** Does the work, and returns the function that answers its caller. */
  apply(): () => void;
  reject(error: unknown): void;
}

/** This process's other connection, which takes turns with the group. */
export interface OtherWriter {
  /** Resolves once all that it was given is written. It is given nothing more until the group is idle. */
  drained(): Promise<void>;
  onGroupCommitted(writes: number): void;
}

/** Work that a transaction gathers, to do it in fewer statements. */
export interface Deferred {
  /** Called before the commit. */
  write(): void;
  /** Called when the transaction has failed. */
  discard(): void;
}

/**
 * Every write of a connection goes through here. Writes that arrive in one turn of the event loop share a
 * transaction and its one sync, and no caller is answered before that sync. A write fails if a
 * restart would not find the files that it went to.
 */
export class GroupCommit {
  readonly db: Database;
  /** Counts up with each transaction, so that what is read in one can be cached for its length. */
  transaction = 0;
  otherWriter: OtherWriter | undefined;
  deferred: Deferred | undefined;
  readonly #identity: FileIdentity;
  readonly #begin;
  readonly #commit;
  #waiting: Member[] = [];
  #flushing: Promise<void> | undefined;
  #closed = false;

  constructor(db: Database) {
    this.db = db;
    this.#identity = identityOf(db);
    this.#begin = db.prepare("BEGIN IMMEDIATE");
    this.#commit = db.prepare("COMMIT");
  }

  /**
   * Runs `work` in the next group, after all that came earlier. A call from inside a group joins
   * that group. `work` may throw an OnceboxError before it writes, and then fails alone. Any other
   * error fails the group.
   */
  run<T>(work: () => T): Promise<T> {
    if (this.#closed) return Promise.reject(new OnceboxError("STOPPED", "The engine has stopped."));
    return new Promise((resolve, reject) => {
      const apply = () => {
        try {
          const value = work();
          return () => resolve(value);
        } catch (error) {
          if (!isOnceboxError(error)) throw error;
          return () => reject(error);
        }
      };
      this.#waiting.push({ apply, reject });
      this.#flushing ??= this.#flushAll();
    });
  }

  get isIdle(): boolean {
    return this.#waiting.length === 0 && !this.#closed;
  }

  /** Writes what is waiting, and refuses anything more. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#flushing;
  }

  async #flushAll(): Promise<void> {
    do {
      await new Promise(setImmediate);
      await this.otherWriter?.drained();
      let size: number | undefined;
      try {
        const giveUpAt = Date.now() + LOCK_PATIENCE_MS;
        while (!this.#tryBegin(giveUpAt)) await new Promise((resolve) => setTimeout(resolve, 1));
        this.transaction++;
        this.#identity.markGeneration();
        const answers: (() => void)[] = [];
        for (const member of this.#waiting) {
          size = answers.length + 1;
          if (answers.push(member.apply()) === MAX_GROUP) break;
        }
        this.deferred?.write();
        this.#commit.run();
        this.refuseIfReplaced();
        this.#waiting = this.#waiting.slice(size);
        for (const answer of answers) answer();
        this.otherWriter?.onGroupCommitted(answers.length);
      } catch (error) {
        this.deferred?.discard();
        const failure = unavailable(this.db, error);
        for (const member of this.#waiting.splice(0, size ?? Infinity)) member.reject(failure);
        if (this.db.inTransaction) this.db.exec("ROLLBACK");
      }
    } while (this.#waiting.length > 0);
    this.#flushing = undefined;
  }

  /** Throws if a restart would not find the files. Call it outside a group. */
  refuseIfReplaced(): void {
    const replacement = this.#identity.replacement();
    if (replacement) throw replacement;
  }

  #tryBegin(giveUpAt: number): boolean {
    try {
      // Checked before the commit too, since a commit can checkpoint into a restored file.
      this.refuseIfReplaced();
      this.#begin.run();
      return true;
    } catch (error) {
      if (isBusy(error) && Date.now() < giveUpAt) return false;
      throw error;
    }
  }
}
