import { randomUUID } from "node:crypto";
import { start } from "oncebox/local";
import pg from "pg";
import { expect, inject, onTestFinished } from "vitest";
import { recordingLogger } from "../../support/engine.ts";

export const uniqueName = () => `t_${randomUUID().replaceAll("-", "")}`;

/** A pool that is ended after the test. */
export function poolOn(url, options = {}, Pool = pg.Pool) {
  const pool = new Pool({ connectionString: url, ...options }).on("error", () => {});
  // A client that a test leaves checked out must not hold up the end.
  const clients = new Set();
  pool
    .on("acquire", (client) => clients.add(client))
    .on("release", (_error, client) => clients.delete(client));
  onTestFinished(() => {
    for (const client of clients) {
      client.on("error", () => {}).release(true);
      // A pool.query that was still running now fails, and releases its client again.
      client.release = () => {};
    }
    return pool.end();
  });
  return pool;
}

/** A role that can log in, and has no privilege. */
export async function newRole(query) {
  const role = uniqueName();
  await query(`create role ${role} login`);
  return role;
}

export const asRole = (url, login) => url.replace("postgres@", `${login}@`);

/** An empty database of this test's own, on the shared server unless another is given. */
export async function newDatabase(setUpSql = "", serverUrl = inject("postgresUrl")) {
  const name = uniqueName();
  const admin = new pg.Client(serverUrl);
  await admin.connect();
  await admin.query(`create database ${name}`).finally(() => admin.end());
  const url = serverUrl.replace(/[^/]*$/, name);
  const pool = poolOn(url);
  if (setUpSql) await pool.query(setUpSql);
  const query = async (text, values) => (await pool.query(text, values)).rows;
  /** The first column of each row. */
  const column = async (text, values) =>
    (await query(text, values)).map((row) => Object.values(row)[0]);
  const unfinished = `select (select count(*) from oncebox.messages where state != 'dead') + count(*) from oncebox.outbox`;
  return {
    name,
    url,
    pool,
    query,
    column,
    /** Waits until every event is finished or dead. */
    idle: () => expect.poll(() => column(unfinished)).toEqual(["0"]),
    messages: () =>
      query("select queue, state, attempts, error from oncebox.messages order by event"),
    /** The engine in this process. It is stopped after the test. */
    async start(app, options = {}) {
      const log = recordingLogger();
      const engine = await start(app, { db: url, log, ...options });
      onTestFinished(() => engine.stop({ graceMs: 0 }));
      return { ...engine, logs: log.entries };
    },
  };
}
