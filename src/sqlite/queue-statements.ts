import { errorGroupOf } from "../core/error-groups.ts";
import type { Database } from "./driver.ts";
import { EVENT_COLUMNS, type EventColumns } from "./events.ts";
import { WAITING } from "./schema.ts";

type Due = [seq: number, atMs: number, attempts: number, crashes: number, ...EventColumns];

const SELECT_DUE = `SELECT seq, at, attempts, crashes, ${EVENT_COLUMNS} FROM messages JOIN events ON seq = event`;
/** The parameter is a JSON list. */
export const LISTED = "(SELECT value FROM json_each(?))";
const UNDER_LEASE = "event = :seq AND queue = :queue AND worker = :worker AND receipt = :receipt";

/** The driver's own type cannot be named in a declaration file. */
interface Statement<Row = unknown> {
  run(...parameters: unknown[]): { changes: number; lastInsertRowid: number | bigint };
  get(...parameters: unknown[]): Row | undefined;
  iterate(...parameters: unknown[]): Iterable<Row>;
}

/** The prepared statements of `SqliteQueue`. */
export function queueStatements(db: Database) {
  db.function("error_group_of", { deterministic: true }, (error) => errorGroupOf(error ?? ""));
  const prepare = (sql: string): Statement => db.prepare(sql);
  const prepareDue = (sql: string): Statement<Due> => db.prepare<unknown[], Due>(sql).raw();
  return {
    addEvent: prepare(
      `INSERT INTO events (${EVENT_COLUMNS}, kept_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)`,
    ),
    addMessage: prepare(
      "INSERT INTO messages (event, queue, state, at) VALUES (?, ?, 'waiting', ?)",
    ),
    addInTurn: prepare(
      `INSERT INTO messages (event, queue, state, at, ordered_by, replay_of)
         SELECT :seq, :queue, iif(EXISTS (SELECT 1 FROM messages WHERE queue = :queue AND ordered_by = :key), 'behind', ${WAITING}),
                :nowMs, :key, replay_of FROM (SELECT :original AS replay_of)`,
    ),
    leaveOrder: prepare(`UPDATE messages SET ordered_by = NULL WHERE ${UNDER_LEASE}`),
    wake: prepare(
      `UPDATE messages SET at = :atMs WHERE queue = :queue AND +at > :atMs AND event IN (
           SELECT event FROM messages WHERE queue = :queue AND waits_for = :group AND +state != 'held'
           ORDER BY replay_of IS NOT NULL, at LIMIT :count)`,
    ),
    pause: prepare(
      `INSERT INTO queue_totals (queue, paused_until) VALUES (:queue, :untilMs)
         ON CONFLICT DO UPDATE SET paused_until = iif(:untilMs = 0, 0, max(paused_until, :untilMs))`,
    ),
    due: prepareDue(`${SELECT_DUE} WHERE state = ? AND queue = ? AND at <= ? ORDER BY at, event`),
    unwanted: prepareDue(`${SELECT_DUE} WHERE queue = ? AND unwanted_type = ? ORDER BY event`),
    lease: prepare(
      `UPDATE messages SET state = 'held', at = ?, worker = ?, receipt = ? WHERE event IN ${LISTED} AND queue = ?`,
    ),
    clearUnwanted: prepare(
      `UPDATE messages SET unwanted_type = NULL WHERE event IN ${LISTED} AND queue = ?`,
    ),
    extend: prepare("UPDATE messages SET at = ? WHERE state = 'held' AND worker = ?"),
    release: prepare(
      `UPDATE messages SET state = ${WAITING}, at = ?, worker = NULL, receipt = NULL
         WHERE state = 'held' AND worker = ? AND receipt > ?`,
    ),
    isLeased: prepare(`SELECT 1 FROM messages WHERE ${UNDER_LEASE}`),
    endLease: prepare(
      `UPDATE messages
         SET state = iif(:state = 'waiting', ${WAITING}, :state), at = :atMs, attempts = :attempts, crashes = :crashes, worker = NULL, receipt = NULL,
             error = coalesce(:error, error), waits_for = :group,
             error_group = iif(:state = 'dead', error_group_of(coalesce(:error, error)), NULL),
             unwanted_type = iif(:state = 'unwanted', (SELECT type FROM events WHERE seq = event), NULL)
         WHERE ${UNDER_LEASE}`,
    ),
  };
}
