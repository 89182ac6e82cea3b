import type { Connection } from "./connection.ts";
import { type Connections, rowsOf } from "./connections.ts";
import { badDatabase, explainOpening } from "./failures.ts";
import { FORMAT, formatOf, migrate } from "./migrations.ts";
import type { Server } from "./server.ts";

const OLDEST_VERSION = 14;

type Settings = Record<
  "versionNumber" | "encoding" | "isReadOnly" | "lockTimeout",
  string | null | undefined
>;

/**
 * Checks the server, the schema and this role's privileges, and migrates if it may. It returns the
 * format that it found, and throws one error that says what to do.
 */
export async function prepare(
  connections: Connections,
  server: Server,
  mayMigrate: boolean,
): Promise<number> {
  const { location, schema } = server;
  const refuse = (problem: string) => badDatabase(location, problem);
  try {
    return await connections.use(async (connection) => {
      const settings = await readSettings(connection);
      const problem = serverProblem(settings);
      if (problem) throw refuse(problem);
      connections.hasLockTimeout = settings.lockTimeout !== "0";
      await checkPrivileges(connection, server);
      let found = await formatOf(connection, schema);
      // Without that row, every event would be routed to no queue.
      if (Number.isNaN(found)) {
        throw refuse(
          `has lost the row of "${schema}".app, as after a TRUNCATE or a restore without data. ` +
            `Restore the row, or drop schema "${schema}" and let oncebox make it again.`,
        );
      }
      if (found < FORMAT && mayMigrate) found = await migrate(connection, schema);
      else if (found < FORMAT) {
        const has =
          found === 0
            ? `has no oncebox schema "${schema}"`
            : `has an older format in schema "${schema}"`;
        throw refuse(`${has}. Check the database and the schema, or run oncebox migrate.`);
      }
      if (found > FORMAT) {
        throw refuse(
          `has format ${found} in schema "${schema}", from a newer oncebox. This one reads format ${FORMAT}. Upgrade oncebox.`,
        );
      }
      return found;
    });
  } catch (error) {
    throw explainOpening(location, error);
  }
}

async function readSettings(connection: Connection): Promise<Settings> {
  const names = ["server_version_num", "server_encoding", "transaction_read_only", "lock_timeout"];
  const results = await connection.run([
    [`select ${names.map((name) => `current_setting('${name}')`)}`],
  ]);
  const [versionNumber, encoding, isReadOnly, lockTimeout] = rowsOf(results, 0)[0] ?? [];
  return { versionNumber, encoding, isReadOnly, lockTimeout };
}

function serverProblem({ versionNumber, encoding, isReadOnly }: Settings): string | undefined {
  const version = Math.floor(Number(versionNumber) / 10_000);
  if (version < OLDEST_VERSION)
    return `is version ${version}. oncebox needs ${OLDEST_VERSION} or later.`;
  if (encoding !== "UTF8")
    return `has the encoding ${encoding}. Use a database that was created with encoding UTF8.`;
  if (isReadOnly === "on") return "is read-only. Connect to the primary, as a role that may write.";
  return undefined;
}

/** A missing privilege would otherwise show only later, as an outage that never ends. */
async function checkPrivileges(
  connection: Connection,
  { location, schema }: Server,
): Promise<void> {
  const results = await connection.run([
    [
      `select quote_ident(current_user) from pg_namespace n
       where nspname = $1 and exists (select from pg_class where relnamespace = n.oid and relname = 'app') and not (
         has_schema_privilege(n.oid, 'usage')
         and (select bool_and(has_function_privilege(oid, 'execute')) from pg_proc where pronamespace = n.oid)
         and (select bool_and(has_table_privilege(oid, needed))
              from pg_class, unnest(array['select', 'insert', 'update', 'delete']) needed
              where relnamespace = n.oid and relkind = 'r'))`,
      schema,
    ],
  ]);
  const [role] = rowsOf(results, 0)[0] ?? [];
  if (!role) return;
  const grants = [
    "usage on",
    "select, insert, update, delete on all tables in",
    "execute on all functions in",
  ];
  const sql = grants.map((what) => `grant ${what} schema "${schema}" to ${role};`).join(" ");
  throw badDatabase(
    location,
    `does not let ${role} use schema "${schema}". Have its owner run: ${sql}`,
  );
}
