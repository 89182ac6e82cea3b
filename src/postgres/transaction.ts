import { applyWrites, expiryOf, rowIfNew } from "../core/data/writes.ts";
import { isOnceboxError, type OnceboxError } from "../core/errors.ts";
import type { Commit, Mismatch, Row } from "../core/ports/store.ts";
import type { SqlClient, Transaction, TransactionRequest } from "../core/ports/transactions.ts";
import { changesTimers } from "../core/timers.ts";
import { Deadlock } from "../core/tx/sql-tx.ts";
import { addressOf } from "./addresses.ts";
import { AttemptClient } from "./attempt-client.ts";
import { ackedBy, addEvents, deleteMessages, filledQueues, fillsOutbox } from "./commits.ts";
import { ANSWER_MS, type Connection } from "./connection.ts";
import { rowsOf } from "./connections.ts";
import type { PostgresContext } from "./context.ts";
import { isConflict, isLockTimeout, isServerFault, sqlState, unavailable } from "./failures.ts";
import { HandlerStatements } from "./handler-statements.ts";
import { LockedRows } from "./locked-rows.ts";
import { BEGIN, COMMIT, type Statement } from "./pipeline.ts";
import type { PostgresQueue } from "./queue.ts";

/** The server's limits come this much after the handler's own timeout. */
const LIMIT_MARGIN_MS = 2000;
const MAX_SETTING_MS = 2 ** 31 - 1;
const LOCK_WAIT_MS = 5000;
const UNIQUE_VIOLATION = "23505";
const TRANSACTION_TIMEOUT = "25P04";

/** One attempt's transaction, on a connection of its own. */
export class PostgresTransaction implements Transaction {
  readonly client: SqlClient;
  record: Row | undefined;
  readonly #context: PostgresContext;
  readonly #queue: PostgresQueue;
  readonly #connection: Connection;
  readonly #request: TransactionRequest;
  readonly #statements: HandlerStatements;
  /** The role that the transaction began with. */
  #role = "none";

  static async begin(
    context: PostgresContext,
    queue: PostgresQueue,
    request: TransactionRequest,
  ): Promise<Transaction> {
    const connection = await context.connections.lend(request.maxWaitMs, request.signal);
    const transaction = new PostgresTransaction(context, queue, connection, request);
    await transaction.#begin();
    return transaction;
  }

  private constructor(
    context: PostgresContext,
    queue: PostgresQueue,
    connection: Connection,
    request: TransactionRequest,
  ) {
    this.#context = context;
    this.#queue = queue;
    this.#connection = connection;
    this.#request = request;
    this.#statements = new HandlerStatements(connection.client, context.log);
    this.client = new AttemptClient(connection.client, this.#statements) as unknown as SqlClient;
  }

  get loss(): OnceboxError | undefined {
    return lossOf(this.#statements, this.#context.connections.location, this.#connection.failure);
  }

  seal(): Promise<void> {
    return this.#statements.seal();
  }

  async commit(commit: Commit): Promise<readonly Mismatch[]> {
    const { location } = this.#context.connections;
    if (this.#statements.isOver)
      throw unavailable(location, new Error("The handler's transaction is lost."));
    this.#statements.isOver = true;
    try {
      if (this.#statements.fatal) throw this.#statements.fatal;
      const mismatches = await this.#commit(commit);
      this.#connection.release();
      return mismatches;
    } catch (error) {
      await this.#rollBack();
      if (isOnceboxError(error)) throw error;
      const isRecordTaken =
        sqlState(error) === UNIQUE_VIOLATION &&
        Object(error).schema === this.#context.server.schema;
      throw isRecordTaken ? new Deadlock(error) : commitFailure(location, error);
    }
  }

  async rollback(): Promise<void> {
    if (this.#statements.isOver) return;
    this.#statements.isOver = true;
    // A ROLLBACK would wait behind a statement that is still running.
    if (this.#statements.isBusy) this.#connection.destroy();
    else await this.#rollBack();
  }

  async #begin(): Promise<void> {
    const { schema, connections } = this.#context;
    const { record, signal } = this.#request;
    const address = record && addressOf(record.table, record.key);
    const limitMs = serverLimitMs(this.#request);
    try {
      signal.throwIfAborted();
      const results = await this.#connection.run(
        [
          BEGIN,
          [
            `select ${schema}.begin_attempt($1, $2, $3), current_setting('role')`,
            limitMs,
            address?.tbl ?? null,
            address?.key ?? null,
          ],
          // A COMMIT runs this cursor's query, which fails, unless `#commit` has closed the cursor.
          [`declare oncebox_guard cursor with hold for select ${schema}.refuse_commit()`],
        ],
        limitMs,
      );
      const [stored, role] = rowsOf(results, 1)[0] ?? [];
      this.record = stored ? JSON.parse(stored) : undefined;
      this.#role = role ?? this.#role;
    } catch (error) {
      this.#connection.destroy();
      throw unavailable(connections.location, error);
    }
  }

  async #commit(commit: Commit): Promise<readonly Mismatch[]> {
    const { schema, connections } = this.#context;
    const acked = ackedBy([commit]);
    // A role that the handler took on, as for row-level security, may not write oncebox's tables.
    if (this.#statements.mayHaveSetRole)
      await this.#connection.run([["select set_config('role', $1, true)", this.#role]]);
    let saving = this.#finishInOneStep(commit);
    if (!saving) {
      const rows = new LockedRows(schema, commit.writes);
      if (commit.writes.length > 0) rows.load(await this.#connection.run(rows.lock(LOCK_WAIT_MS)));
      const mismatches = applyWrites(rows, commit.writes);
      if (mismatches.length > 0) return this.#connection.run([["rollback"]]).then(() => mismatches);
      saving = [...rows.save(), ...deleteMessages(schema, acked)];
    }
    const opening = connections.ownLockTimeout(serverLimitMs(this.#request));
    const statements = [
      ...opening,
      ...addEvents(this.#context, [commit]),
      ...saving,
      ["close oncebox_guard"] as const,
      COMMIT,
    ];
    // The handler's deferred triggers run in the COMMIT, and may take as long as the handler may.
    const results = await this.#connection.run(
      statements,
      Math.max(ANSWER_MS, this.#request.timeoutMs),
    );
    this.#queue.handlersEnded(acked);
    if (commit.events?.length || changesTimers(commit.writes))
      this.#queue.heads.changed(filledQueues([commit], results.slice(opening.length)));
    if (fillsOutbox([commit])) this.#queue.heads.filledOutbox();
    return [];
  }

  /** Most commits write only their new record, which has been locked since `begin`. */
  #finishInOneStep(commit: Commit): Statement[] | undefined {
    const [write, other] = commit.writes;
    if (!write || other || write.key !== this.#request.record?.key || write.expect !== "absent")
      return undefined;
    const { tbl, key } = addressOf(write.table, write.key);
    const row = rowIfNew(write);
    const [message] = ackedBy([commit]);
    const text = `select ${this.#context.schema}.finish_attempt($1, $2, $3, $4, $5, $6)`;
    return [
      [
        text,
        tbl,
        key,
        JSON.stringify(row),
        expiryOf(write.table, row),
        message?.seq ?? null,
        message?.queue ?? null,
      ],
    ];
  }

  async #rollBack(): Promise<void> {
    const connection = this.#connection;
    // Closing the socket rolls back too, and the attempt's own error is the one to report.
    await connection.run([["rollback"]]).then(
      () => connection.release(),
      () => connection.destroy(),
    );
  }
}

/** How long the server lets one statement run, or the transaction stay idle. */
export function serverLimitMs({ timeoutMs }: TransactionRequest): number {
  return Math.min(timeoutMs + LIMIT_MARGIN_MS, MAX_SETTING_MS);
}

/** `Transaction.loss`. `failure` is why the socket died, if it did. */
export function lossOf(
  { aborted, disconnected, lastError }: HandlerStatements,
  location: string,
  failure: unknown,
): OnceboxError | undefined {
  // The server's own limit on a transaction closes the connection, but it is the handler that was slow.
  if ([failure, lastError].some((error) => sqlState(error) === TRANSACTION_TIMEOUT))
    return undefined;
  const outage = failure ?? disconnected ?? (isServerFault(lastError) ? lastError : undefined);
  if (outage) return unavailable(location, outage);
  const conflict = [aborted, lastError].find(isConflict);
  return conflict ? new Deadlock(conflict) : undefined;
}

/** What a commit throws after this error: a conflict, an outage, or the handler's own failure. */
export function commitFailure(location: string, error: unknown): unknown {
  if (isConflict(error)) return new Deadlock(error);
  if (!sqlState(error) || isServerFault(error) || isLockTimeout(error))
    return unavailable(location, error);
  return error; // Such as a deferred constraint on the handler's own tables.
}
