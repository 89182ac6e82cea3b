import { setTimeout as sleep } from "node:timers/promises";
import { Lookahead } from "../core/data/lookahead.ts";
import { rowId } from "../core/data/row.ts";
import { applyWrites } from "../core/data/writes.ts";
import { isOnceboxError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import type { Commit, Key, Mismatch, Reader, Row, Store, TableRef } from "../core/ports/store.ts";
import { type Address, addressOf, addressParameters } from "./addresses.ts";
import { Batcher, type Member } from "./batcher.ts";
import { ackedBy, addEvents, deleteMessages, filledQueues, fillsOutbox } from "./commits.ts";
import type { Connection } from "./connection.ts";
import type { PostgresContext } from "./context.ts";
import { isConflict, isLockTimeout, unavailable } from "./failures.ts";
import { LockedRows } from "./locked-rows.ts";
import { BEGIN, COMMIT } from "./pipeline.ts";
import type { PostgresQueue } from "./queue.ts";

const MAX_GROUP_BYTES = 8 * MIB;
const MAX_GROUP_ROWS = 5000;
/** A group waits this long for a row. Its commits then go on one by one, so that only some wait. */
const GROUP_LOCK_WAIT_MS = 1000;
const LONE_LOCK_WAIT_MS = 100;
/** Longer than the server lets a stalled process keep a lock. */
const LONE_PATIENCE_MS = 15_000;
const MAX_KNOWN_ROWS = 1000;

type Committer = Member<Commit, readonly Mismatch[]>;

/** The store port on PostgreSQL. Reads, and commits, that arrive together share their round trips. */
export class PostgresStore implements Store {
  readonly #context: PostgresContext;
  readonly #queue: PostgresQueue;
  readonly #reads = new Batcher<Address, Row | undefined>((members) => this.#read(members));
  readonly #group = new Batcher<Commit, readonly Mismatch[]>(
    (members) => this.#commitGroup(members),
    shareOfGroup,
  );
  readonly #lone = new Batcher<Commit, readonly Mismatch[] | undefined>(
    (members) => this.#tryAlone(members),
    () => 1,
  );
  /** Rows that the lookahead has been asked for while commits were waiting, as last seen. */
  #known = new Map<string, { table: TableRef; key: Key; row: Row | undefined }>();
  readonly #lookahead = new Lookahead({
    read: (table, key) => this.#known.get(rowId({ table, key }))?.row,
    write() {},
  });
  #committing = 0;

  constructor(context: PostgresContext, queue: PostgresQueue) {
    this.#context = context;
    this.#queue = queue;
  }

  get(table: TableRef, key: Key): Promise<Row | undefined> {
    return this.#reads.add(addressOf(table, key));
  }

  /** For `Runtime.lookahead`. */
  readonly ahead: Reader = {
    get: async (table, key) => {
      const id = rowId({ table, key });
      if (this.#committing === 0 || !this.#known.has(id)) {
        const row = await this.get(table, key);
        if (this.#known.size >= MAX_KNOWN_ROWS) this.#known = new Map();
        this.#known.set(id, { table, key, row });
        this.#lookahead.remove([]); // The view is built again, on this row.
      }
      return this.#lookahead.read(table, key);
    },
  };

  async commit(commit: Commit): Promise<readonly Mismatch[]> {
    this.#committing++;
    this.#lookahead.add(commit.writes);
    try {
      return await this.#group.add(commit);
    } finally {
      this.#committing--;
      this.#lookahead.remove(commit.writes);
    }
  }

  async ended(): Promise<void> {
    await Promise.all([this.#reads.ended(), this.#group.ended(), this.#lone.ended()]);
  }

  async #read(members: Member<Address, Row | undefined>[]): Promise<void> {
    const { connections, schema } = this.#context;
    const found = await connections.read([
      `select n, value from ${schema}.read_rows($1, $2, $3)`,
      ...addressParameters(members.map(({ item }) => item)),
    ]);
    for (const [n, value] of found) members[Number(n) - 1]?.resolve(JSON.parse(value as string));
    for (const { resolve } of members) resolve(undefined);
  }

  async #commitGroup(members: Committer[]): Promise<void> {
    const lockFailure = await this.#commitAll(members, GROUP_LOCK_WAIT_MS);
    if (!lockFailure) return;
    for (const { item, resolve, reject } of members) {
      this.#lookahead.remove(item.writes);
      this.#commitAlone(item, lockFailure).then(resolve, reject);
    }
  }

  async #commitAlone(commit: Commit, lockFailure: unknown): Promise<readonly Mismatch[]> {
    for (const giveUpAt = Date.now() + LONE_PATIENCE_MS; Date.now() < giveUpAt; ) {
      const mismatches = await this.#lone.add(commit);
      if (mismatches) return mismatches;
      await sleep(LONE_LOCK_WAIT_MS);
    }
    throw unavailable(this.#context.connections.location, lockFailure);
  }

  async #tryAlone(members: Member<Commit, readonly Mismatch[] | undefined>[]): Promise<void> {
    if (await this.#commitAll(members, LONE_LOCK_WAIT_MS)) members[0]?.resolve(undefined);
  }

  /** Answers every member, unless the rows could not be locked, in which case it returns why. */
  #commitAll(members: readonly Committer[], lockWaitMs: number): Promise<unknown> {
    const { connections, schema } = this.#context;
    const writes = members.flatMap(({ item }) => item.writes);
    const rows = new LockedRows(schema, writes);
    return connections.use(async (connection) => {
      if (writes.length > 0) {
        try {
          rows.load(await connection.run([BEGIN, ...rows.lock(lockWaitMs)]));
        } catch (error) {
          if (!isLockTimeout(error) && !isConflict(error)) throw error;
          await connection.run([["rollback"]]);
          return error;
        }
      }
      await this.#applyAndCommit(connection, members, rows, writes.length > 0);
      return undefined;
    });
  }

  async #applyAndCommit(
    connection: Connection,
    members: readonly Committer[],
    rows: LockedRows,
    hasBegun: boolean,
  ): Promise<void> {
    const accepted: Commit[] = [];
    const answers = members.map(({ item, resolve, reject }) => {
      try {
        const mismatches = applyWrites(rows, item.writes);
        if (mismatches.length === 0) accepted.push(item);
        return () => resolve(mismatches);
      } catch (error) {
        if (!isOnceboxError(error)) throw error;
        return () => reject(error);
      }
    });
    const acked = ackedBy(accepted);
    const opening = hasBegun ? [] : this.#context.connections.begin();
    const committed = connection.run([
      ...opening,
      ...addEvents(this.#context, accepted),
      ...rows.save(),
      ...deleteMessages(this.#context.schema, acked),
      COMMIT,
    ]);
    this.#queue.handlersEnded(acked);
    for (const { ack } of accepted) ack?.onAccepted();
    const results = (await committed).slice(opening.length);

    for (const [id, known] of this.#known) {
      if (rows.has(known.table, known.key)) known.row = rows.read(known.table, known.key);
      else this.#known.delete(id);
    }
    for (const { item } of members) this.#lookahead.remove(item.writes);
    this.#queue.heads.changed(filledQueues(accepted, results));
    if (fillsOutbox(accepted)) this.#queue.heads.filledOutbox();
    for (const answer of answers) answer();
  }
}

function shareOfGroup({ writes, events = [] }: Commit): number {
  const bytes = events.reduce((sum, { raw }) => sum + raw.length, 0);
  return Math.max(bytes / MAX_GROUP_BYTES, writes.length / MAX_GROUP_ROWS);
}
