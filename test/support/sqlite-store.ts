import { onTestFinished } from "vitest";
import { systemHost } from "../../src/core/system-host.ts";
import { openDatabase } from "../../src/sqlite/database.ts";
import { GroupCommit } from "../../src/sqlite/group-commit.ts";
import { SqliteQueue } from "../../src/sqlite/queue.ts";
import { SqliteStore } from "../../src/sqlite/store.ts";
import { tempDb } from "./files.ts";

/** A store on a new file, with the parts under it. */
export async function openSqliteStore(_tables, file = tempDb(), subscriptions = []) {
  const db = await openDatabase(file, { create: true });
  const group = new GroupCommit(db);
  onTestFinished(() => group.close().then(() => db.close()));
  const queue = new SqliteQueue(group, systemHost);
  const store = new SqliteStore(group, queue, () => subscriptions);
  return { store, queue, db, group, file };
}
