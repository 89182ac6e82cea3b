import { expect } from "vitest";

/** Waits until that many statements on this database have waited 50 ms for a lock. */
export function expectWaiters(db, count) {
  const waiting = `select count(*)::int from pg_locks join pg_stat_activity using (pid)
    where datname = current_database() and waitstart < now() - interval '50 ms'`;
  return expect.poll(async () => (await db.column(waiting))[0]).toBeGreaterThanOrEqual(count);
}

/** Runs `work`, and keeps the lock that `sql` takes until that many statements wait. */
export async function whileLocked(db, sql, waiters, work) {
  const holder = await db.pool.connect();
  await holder.query(`begin; set local lock_timeout = 0; ${sql}`);
  const release = async () => {
    await expectWaiters(db, waiters);
    await holder.query("commit").finally(() => holder.release());
  };
  return (await Promise.all([work(), release()]))[0];
}
