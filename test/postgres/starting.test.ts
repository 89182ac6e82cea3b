// Making the schema, and one clear error for each reason why the engine cannot start.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { createApp } from "oncebox";
import { start } from "oncebox/local";
import { expect, it, onTestFinished } from "vitest";
import { freePort, startPostgres } from "../../scripts/postgres-server.mjs";
import { FORMAT, migrationSql } from "../../src/postgres/migrations.ts";
import { recordingLogger } from "../support/engine.ts";
import { asRole, newDatabase, newRole, poolOn, uniqueName } from "./support/database.ts";
import { book, LEDGER, ledgerApp } from "./support/ledger.ts";
import { whileLocked } from "./support/locks.ts";

const PASSWORD = "hunter2";
const shop = () => ledgerApp(({ id, client }) => book(client, id)).app;

/** The code and message with which `start` fails. Neither the error nor the log may hold the password. */
async function refusal(db, options) {
  const log = recordingLogger();
  const error = await start(shop(), { db, log, ...options }).then(
    (engine) => engine.stop(),
    (error) => error,
  );
  expect(inspect([error, log.entries], { depth: 9 })).not.toContain(PASSWORD);
  return `${error?.code} ${error?.message}`;
}

async function expectToWork(db, engine) {
  await engine.emit("placed", { id: "a" }, { id: "a" });
  await expect.poll(() => db.column("select id from ledger")).toEqual(["a"]);
  expect(engine.logs.filter(({ err }) => err)).toEqual([]);
}

it("makes the schema once when many engines start together, with no superuser", async () => {
  const db = await newDatabase(LEDGER);
  const role = await newRole(db.query);
  const url = asRole(db.url, role);
  expect(await refusal(url)).toMatch(/^BAD_DATABASE .* refused a privilege: .* migrate --print/);
  await db.query(`grant create on database ${db.name} to ${role}; alter table ledger owner to ${role};
    alter role ${role} set default_transaction_isolation = serializable; alter role ${role} set lock_timeout = 1`);
  const engines = await Promise.all(Array.from({ length: 8 }, () => db.start(shop(), { db: url })));
  const made = engines.flatMap(({ logs }) => logs).filter(({ msg }) => msg.includes("new schema"));
  expect(made).toHaveLength(1);
  await expectToWork(db, engines[0]);
});

it("warns one of two apps that are the first to use a schema, at the same time", async () => {
  const db = await newDatabase(migrationSql("oncebox"));
  const engines = await whileLocked(db, "select from oncebox.app for update", 2, () =>
    Promise.all(["shop", "blog"].map((name) => db.start(createApp(name)))),
  );
  const [maker] = await db.column("select name from oncebox.app");
  const warnings = engines.flatMap(({ logs }) => logs).filter(({ msg }) => /made this/.test(msg));
  expect(warnings).toMatchObject([{ msg: expect.stringContaining(`"${maker}" made this schema`) }]);
});

it("uses an empty schema that an administrator made for it", async () => {
  const db = await newDatabase(LEDGER);
  const role = await newRole(db.query);
  await db.query(
    `create schema oncebox authorization ${role}; alter table ledger owner to ${role}`,
  );
  await expectToWork(db, await db.start(shop(), { db: asRole(db.url, role) }));
});

it("runs on printed SQL that another role applied, with the grants that its error names", async () => {
  const db = await newDatabase(LEDGER);
  const role = await newRole(db.query);
  const options = { db: asRole(db.url, role), schema: "user", migrate: false };
  expect(await refusal(options.db, options)).toMatch(/no oncebox schema "user".* oncebox migrate/);
  expect(await db.column("select to_regnamespace('\"user\"')")).toEqual([null]);

  await db.query(`${migrationSql("user")}; alter table ledger owner to ${role}`);
  const [, grants] = (await refusal(options.db, options)).split("Have its owner run: ");
  await db.query(grants);
  await expectToWork(db, await db.start(shop(), options));
});

it("refuses a newer schema, an emptied one, and one that is not oncebox's", async () => {
  const db = await newDatabase(
    `${migrationSql("oncebox")}; create schema mine; create table mine.events ()`,
  );
  await db.query("update oncebox.app set format = format + 1");
  expect(await refusal(db.url)).toMatch(
    `has format ${FORMAT + 1} in schema "oncebox", from a newer`,
  );
  await db.query("truncate oncebox.app");
  expect(await refusal(db.url)).toMatch(/^BAD_DATABASE .* has lost the row/);
  expect(await refusal(db.url, { schema: "mine" })).toMatch(/^BAD_DATABASE .* a schema of its own/);
  for (const schema of ["public", "a-b", 'a"b', "pg_x", ""])
    expect(await refusal(db.url, { schema })).toMatch(/^BAD_USAGE The schema/);
});

it("explains a wrong URL, port, database, encoding or TLS setting", async () => {
  const db = await newDatabase();
  const url = db.url.replace("@", `:${PASSWORD}@`);
  const { host } = new URL(url);
  for (const password of ["a/", "a#", "a?", "12/", "%ff"].map((odd) => `${odd}${PASSWORD}`))
    expect(await refusal(`postgres://me:${password}@${host}/x`)).toMatch(
      /^BAD_USAGE .* URL is not valid/,
    );
  expect(await refusal(url.replace("postgres:", "mysql:"))).toMatch(
    /^BAD_USAGE .* postgres:\/\/ URL/,
  );
  expect(await refusal(`${url}?pool_size=lots`)).toMatch(/^BAD_USAGE .* pool_size/);
  expect(await refusal(`${url}?sslrootcert=/missing.pem`)).toMatch(/^BAD_USAGE .*missing.pem/);
  expect(await refusal(`${url}?sslmode=verify-full`)).toMatch(/^BAD_DATABASE .* TLS/);
  expect(await refusal(url.replace(host, `127.0.0.1:${await freePort()}`))).toMatch(
    /^STORE_UNAVAILABLE .* cannot be reached: .*ECONNREFUSED/,
  );
  expect(await refusal(`${url}_password`)).toMatch(/^BAD_DATABASE .* has no such database/);
  await db.query(`create database ${db.name}_latin template template0 encoding latin1 locale 'C'`);
  expect(await refusal(`${url}_latin`)).toMatch(/^BAD_DATABASE .* has the encoding LATIN1/);
});

it("refuses a server that says it is older than 14", async () => {
  const db = await newDatabase(`create function current_setting(name text) returns text
    return case name when 'server_version_num' then '130020' else pg_catalog.current_setting(name) end`);
  const pool = poolOn(db.url, { options: "-c search_path=public,pg_catalog" });
  expect(await refusal(pool)).toMatch(/^BAD_DATABASE .* is version 13. oncebox needs 14/);
});

it("works on PostgreSQL 14, and explains a wrong password and a standby", async () => {
  const server = await startPostgres({ version: 14, settings: { fsync: "off" } });
  onTestFinished(server.stop);
  const db = await newDatabase(LEDGER, server.url);
  const engine = await db.start(shop());
  await expectToWork(db, engine);
  await db.query(`select oncebox.emit('placed', '{"id": "b"}')`);
  await expect.poll(() => db.column("select id from ledger order by id")).toEqual(["a", "b"]);
  await engine.stop();

  const role = uniqueName();
  await db.query(`create role ${role} login password 'right'; checkpoint`);
  await server.crash();
  const rules = join(server.dataDir, "pg_hba.conf");
  writeFileSync(rules, `host all ${role} 127.0.0.1/32 scram-sha-256\n${readFileSync(rules)}`);
  writeFileSync(join(server.dataDir, "standby.signal"), "", { mode: 0o666 });
  await server.start();
  expect(await refusal(asRole(db.url, role))).toMatch(/^BAD_DATABASE .* and none was given/);
  for (const login of [`${role}:${PASSWORD}`, `nobody:${PASSWORD}`])
    expect(await refusal(asRole(db.url, login))).toMatch(/^BAD_DATABASE .* refused the login/);
  expect(await refusal(db.url)).toMatch(/^BAD_DATABASE .* is read-only. Connect to the primary/);
});
