import type { AppModel } from "../app/model.ts";
import { holdsOf } from "../app/queue-state.ts";
import { storedNameOf } from "../core/data/row.ts";
import { webhookOrigins } from "../core/origins.ts";
import { PROCESSED } from "../core/own-tables.ts";
import { UNTIL_RESUMED } from "../core/ports/message-queue.ts";
import type {
  DeadLetter,
  ErrorGroup,
  Finding,
  OpenMessage,
  Operations,
  Origin,
  OutboxState,
  QueueState,
  RunningProcess,
  WaitingGroup,
} from "../core/ports/operations.ts";
import type { StoreHost } from "../core/ports/runtime.ts";
import type { Row, TableRef } from "../core/ports/store.ts";
import { diagnose } from "./diagnose.ts";
import type { Database } from "./driver.ts";
import { EVENT_COLUMNS, type EventColumns, toEnvelope } from "./events.ts";
import type { GroupCommit } from "./group-commit.ts";
import { SqliteHistory } from "./history.ts";
import { openMessages, waitingGroups } from "./open-messages.ts";
import { pages } from "./pages.ts";
import type { SqliteQueue } from "./queue.ts";
import { storedNames } from "./stored-names.ts";
import { TimerReads } from "./timer-reads.ts";
import type { Versions } from "./versions.ts";

interface OpenFile {
  readonly model: AppModel;
  readonly group: GroupCommit;
  readonly queue: SqliteQueue;
  readonly versions: Versions;
  readonly runtime: StoreHost;
}

type DeadColumns = [seq: number, at: number, attempts: number, error: string, ...EventColumns];

// The time is part of a dead letter's address because a deleted event's `seq` can be used again.
const STILL_DEAD = "state = 'dead' AND event = ? AND queue = ? AND at = ?";
const OF_GROUP = "FROM messages WHERE queue = g.queue AND error_group = g.error_group";
const isoTime = (epochMs: string) => `strftime('%FT%R:%fZ', ${epochMs} / 1000.0, 'unixepoch')`;

export class SqliteOperations implements Operations {
  readonly blindSpots = [
    "SQLite keeps an event's errors only until its consumers have finished with it, and its data for the app's historyDays.",
  ];
  readonly history: SqliteHistory;
  readonly timerIndex: TimerReads;
  readonly #file: OpenFile;
  readonly #db: Database;

  constructor(file: OpenFile) {
    this.#file = file;
    this.#db = file.group.db;
    this.history = new SqliteHistory(file.group, file.queue, file.runtime.store);
    this.timerIndex = new TimerReads(this.#db, file.runtime.store);
  }

  async queues(): Promise<ReadonlyMap<string, QueueState>> {
    const states = this.#db.prepare<[number], QueueState & { queue: string }>(
      `SELECT queue,
              total(n) FILTER (WHERE state NOT IN ('held', 'dead')) AS waiting,
              total(n) FILTER (WHERE state = 'replayed') AS replayed,
              total(n) FILTER (WHERE state = 'held') AS inFlight,
              total(n) FILTER (WHERE state = 'dead') AS dead,
              max(0, coalesce(? - min(at) FILTER (WHERE state NOT IN ('unwanted', 'behind', 'replayed')), 0)) AS oldestMs,
              total(finished) AS finished
       FROM (SELECT state, queue, count(*) AS n, min(at) AS at, 0 AS finished FROM messages
             WHERE state IN ('behind', 'held', 'replayed', 'suspect', 'unwanted', 'waiting') GROUP BY state, queue
             UNION ALL SELECT 'dead', queue, dead, NULL, finished FROM queue_totals)
       GROUP BY queue`,
    );
    const { model, runtime } = this.#file;
    const empty = { waiting: 0, inFlight: 0, dead: 0, oldestMs: 0, finished: 0 };
    const found = new Map<string, QueueState>(
      [...model.queues.keys()].map((name) => [name, empty]),
    );
    for (const { queue: stored, replayed, ...state } of states.all(runtime.clock.now())) {
      const queue = this.#currentName(stored);
      if (found.has(queue) || state.waiting + state.inFlight + state.dead > 0)
        found.set(queue, { ...state, ...(replayed && { replayed }) });
    }
    const nowMs = runtime.clock.now();
    for (const [queue, state] of found)
      found.set(queue, { ...state, ...holdsOf(model, queue, this.#holds(queue), nowMs) });
    return found;
  }

  setPaused(queue: string, isPaused: boolean): Promise<void> {
    return this.#file.queue.pause(this.#storedName(queue), isPaused ? UNTIL_RESUMED : 0);
  }

  /** Events reach their queues inside the commit that makes them, so none is ever pending. */
  async outbox(): Promise<OutboxState> {
    return { pending: 0, oldestMs: 0, parked: 0 };
  }

  async processes(): Promise<RunningProcess[]> {
    const live = this.#file.versions.processes(this.#file.runtime.clock.now());
    return live.map((one) => ({
      ...one,
      queues: one.queues.map((queue) => this.#currentName(queue)),
    }));
  }

  async *parkedRows(): AsyncIterable<never> {}

  async changeParkedRow(): Promise<boolean> {
    return false;
  }

  readonly storedNames: Operations["storedNames"] = async (kind) => storedNames(this.#db, kind);

  diagnose(): Promise<Finding[]> {
    return diagnose(this.#file.model, this.#db, this);
  }

  async *rows(table: TableRef): AsyncIterable<Row> {
    const after = this.#db.prepare<[string, string], { key: string; row: string }>(
      "SELECT key, row FROM rows WHERE tbl = ? AND key > ? ORDER BY key",
    );
    const found = pages<{ key: string; row: string }>(
      (last) => after.iterate(storedNameOf(table), last?.key ?? ""),
      ({ row }) => row.length,
    );
    for (const page of found) for (const { row } of page) yield JSON.parse(row);
  }

  async *deadLetters(queue: string, group?: string): AsyncIterable<readonly DeadLetter[]> {
    const stored = this.#storedName(queue);
    const wanted = `queue = :queue AND ${group === undefined ? "state = 'dead'" : "error_group = :group"}`;
    // A dead letter that is redriven and fails again must not be listed twice.
    const newest = this.#db.prepare(`SELECT max(at) FROM messages WHERE ${wanted}`).pluck();
    const untilMs = newest.get({ queue: stored, group });
    const after = this.#db
      .prepare<[object], DeadColumns>(
        `SELECT seq, at, attempts, coalesce(error, '') AS error, ${EVENT_COLUMNS}
       FROM messages JOIN events ON seq = event
       WHERE ${wanted} AND (at, event) > (:at, :seq) AND at <= :untilMs ORDER BY at, event`,
      )
      .raw();
    yield* pages<DeadLetter>(
      function* (last) {
        const from = { at: last?.failedAtMs ?? 0, seq: Number(last?.ref ?? 0) };
        for (const row of after.iterate({ queue: stored, group, untilMs, ...from })) {
          const [seq, failedAtMs, attempts, error, ...event] = row;
          yield { queue, event: toEnvelope(event), attempts, failedAtMs, error, ref: String(seq) };
        }
      },
      ({ event }) => event.raw.length,
    );
  }

  async countDeadLetters(queue: string, group?: string): Promise<number> {
    const from =
      group === undefined ? "queue_totals WHERE" : "error_groups WHERE error_group = :group AND";
    const count = this.#db.prepare<[object], number>(`SELECT dead FROM ${from} queue = :queue`);
    return count.pluck().get({ queue: this.#storedName(queue), group }) ?? 0;
  }

  async errorGroups(queue: string, limit: number): Promise<ErrorGroup[]> {
    const largest = this.#db.prepare<[string, number], ErrorGroup>(
      `SELECT queue, error_group AS "group",
              (SELECT coalesce(error, '') ${OF_GROUP} ORDER BY at DESC LIMIT 1) AS error,
              dead AS count,
              (SELECT ${isoTime("min(at)")} ${OF_GROUP}) AS firstFailedAt,
              (SELECT ${isoTime("max(at)")} ${OF_GROUP}) AS lastFailedAt
       FROM error_groups AS g WHERE queue = ? ORDER BY dead DESC LIMIT ?`,
    );
    return largest.all(this.#storedName(queue), limit).map((group) => ({ ...group, queue }));
  }

  redrive(deadLetters: readonly DeadLetter[]): Promise<number> {
    // One crash stays on the message, since nothing else shows that a format 1 claim is unfinished.
    const requeue = this.#db.prepare(
      `UPDATE messages SET state = 'waiting', error_group = NULL, at = ?, attempts = 0,
                           crashes = min(crashes, 1)
       WHERE ${STILL_DEAD}`,
    );
    return this.#changeEach(deadLetters, (seq, queue, failedAtMs) => {
      this.#file.queue.heads.reportNewMessage(queue);
      return requeue.run(this.#file.runtime.clock.now(), seq, queue, failedAtMs).changes;
    });
  }

  discard(deadLetters: readonly DeadLetter[]): Promise<number> {
    const drop = this.#db.prepare(`DELETE FROM messages WHERE ${STILL_DEAD}`);
    return this.#changeEach(deadLetters, (seq, queue, failedAtMs) => {
      const { changes } = drop.run(seq, queue, failedAtMs);
      this.#file.queue.finished.deleteEventsIfUnused([seq]);
      this.#file.queue.heads.reportNewMessage(queue); // The next of its order key may be due.
      return changes;
    });
  }

  origins(id: string): Promise<Origin[]> {
    return webhookOrigins(this.#file.model.webhooks.values(), this.#file.runtime.store, id);
  }

  async openMessages(queues: readonly string[], ids: readonly string[]): Promise<OpenMessage[]> {
    return openMessages(this.#db, ids)
      .map((message) => ({ ...message, queue: this.#currentName(message.queue) }))
      .filter(({ queue }) => queues.includes(queue));
  }

  async waitingGroups(limit: number): Promise<WaitingGroup[]> {
    const groups = waitingGroups(this.#db, limit);
    return groups.map((group) => ({ ...group, queue: this.#currentName(group.queue) }));
  }

  timers(): AsyncIterable<Row> {
    return this.timerIndex.list();
  }

  recordsOf() {
    return { runtime: this.#file.runtime, table: PROCESSED };
  }

  #holds(name: string) {
    const queue = this.#storedName(name);
    // Only an ordered queue pays for a pass over its dead letters.
    const blocked = this.#db.prepare<[object], number>(
      `SELECT iif(EXISTS (SELECT 1 FROM messages WHERE queue = :queue AND ordered_by IS NOT NULL),
                  (SELECT count(ordered_by) FROM messages WHERE state = 'dead' AND queue = :queue), 0)`,
    );
    return {
      blocked: blocked.pluck().get({ queue }) ?? 0,
      pausedUntilMs: this.#file.queue.heads.pausedUntilMs(queue),
    };
  }

  #changeEach(
    deadLetters: readonly DeadLetter[],
    change: (seq: number, queue: string, failedAtMs: number) => number,
  ) {
    return this.#file.group.run(() =>
      deadLetters.reduce(
        (sum, { ref, queue, failedAtMs }) =>
          sum + change(Number(ref), this.#storedName(queue), failedAtMs),
        0,
      ),
    );
  }

  #storedName(name: string): string {
    return this.#file.model.renames.storedName({ kind: "queue", name });
  }

  #currentName(name: string): string {
    return this.#file.model.renames.currentName({ kind: "queue", name });
  }
}
