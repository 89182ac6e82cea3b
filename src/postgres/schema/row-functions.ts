import { BY_INDEX, IDLE_LIMIT, lockKey, NO_SYNC, sendLimit } from "./sql.ts";

const PRUNE_STEP = 2000;

/** Finds the row `r` for each address `w`. The limit keeps the planner from making this a join. */
const rowOfEach = (s: string, columns: string) =>
  `lateral (select ${columns} from ${s}.rows f where (f.tbl, f.key, f.sort) = (w.tbl, w.key, w.sort) limit 1) r`;

export const rowFunctions = (s: string) => `
create function ${s}.read_rows(tbls text[], keys text[], sorts text[])
returns table (n bigint, value text) ${BY_INDEX} as $$
begin
  return query select w.n, r.value
  from unnest(tbls, keys, sorts) with ordinality w (tbl, key, sort, n), ${rowOfEach(s, "f.value")};
end $$;

-- Locks rows in the order given, and returns those that exist. A missing row cannot be locked, so
-- it is inserted, with the value that it will most likely get.
create function ${s}.lock_rows(tbls text[], keys text[], sorts text[], guesses text[], expiries bigint[], wait_ms text)
returns setof ${s}.rows ${BY_INDEX} as $$
begin
  perform set_config('lock_timeout', wait_ms, true), ${IDLE_LIMIT}, ${sendLimit()};
  with added as (
    insert into ${s}.rows as r select * from unnest(tbls, keys, sorts, guesses, expiries)
    on conflict (tbl, key, sort) do update set value = r.value where false
    returning tbl, key, sort
  )
  select array_agg(tbl), array_agg(key), array_agg(sort) into tbls, keys, sorts
  from (select * from unnest(tbls, keys, sorts) except select * from added) e (tbl, key, sort);
  return query select r.* from unnest(tbls, keys, sorts) w (tbl, key, sort), ${rowOfEach(s, "*")};
end $$;

-- For rows that lock_rows has locked. A null value deletes.
create function ${s}.save_rows(tbls text[], keys text[], sorts text[], vals text[], expiries bigint[])
returns void ${BY_INDEX} as $$
begin
  with w (tbl, key, sort, value, expires_at) as (select * from unnest(tbls, keys, sorts, vals, expiries)),
  deleted as (
    delete from ${s}.rows where ctid = any (array(select r.ctid from w, ${rowOfEach(s, "ctid")} where w.value is null))
  )
  insert into ${s}.rows select * from w where value is not null
  on conflict (tbl, key, sort) do update set value = excluded.value, expires_at = excluded.expires_at;
end $$;

-- Opens a handler's transaction, and returns its dedupe record once no other run is at work on that.
create function ${s}.begin_attempt(limit_ms text, record_tbl text, record_key text)
returns text language plpgsql set enable_seqscan = off set lock_timeout = 0 as $$
declare
  ignored text;
begin
  ignored := set_config('oncebox.attempt', 'open', true) || set_config('idle_in_transaction_session_timeout', limit_ms, true);
  ignored := ${sendLimit("limit_ms")};
  if current_setting('statement_timeout') = '0' then
    ignored := set_config('statement_timeout', limit_ms, true);
  end if;
  -- Without this, a query outlives its closed connection, locks and all. Other systems refuse the setting.
  if strpos(version(), 'linux') > 0 then
    ignored := set_config('client_connection_check_interval', '1s', true);
  end if;
  if record_key is null then return null; end if;
  ignored := pg_advisory_xact_lock(hashtextextended(record_key, ${lockKey(s, "record")}));
  return (select value from ${s}.rows where tbl = record_tbl and key = record_key and sort = '');
end $$;

-- The query of a cursor WITH HOLD, which runs at COMMIT unless oncebox has closed the cursor.
create function ${s}.refuse_commit() returns integer language plpgsql as $$
begin
  raise invalid_transaction_termination using
    message = 'A handler cannot commit the transaction of tx.client.',
    hint = 'Send BEGIN, COMMIT and ROLLBACK each as a query of its own. They then act on a savepoint.';
end $$;

-- The usual end of a handler's transaction: a new dedupe record, and the ack.
create function ${s}.finish_attempt(record_tbl text, record_key text, record text, expiry bigint, acked bigint, acked_queue text)
returns void language plpgsql set enable_seqscan = off as $$
begin
  with recorded as (insert into ${s}.rows values (record_tbl, record_key, '', record, expiry)),
  deleted as (delete from ${s}.messages where event = acked and queue = acked_queue returning event, queue)
  insert into ${s}.finished select * from deleted;
end $$;

-- Deletes some of what is no longer needed. One process does this at a time.
create function ${s}.prune(now_ms bigint, history_ms bigint, out pruned bigint, out may_be_more boolean) ${BY_INDEX} as $$
declare
  expired bigint;
  seqs bigint[];
  old bigint[];
begin
  if not pg_try_advisory_xact_lock(${lockKey(s, "prune")}) then return; end if;
  perform ${NO_SYNC};
  delete from ${s}.rows where ctid = any (array(
    select ctid from ${s}.rows where expires_at <= now_ms / 1000 order by expires_at
    limit ${PRUNE_STEP} for update skip locked));
  get diagnostics expired = row_count;

  with taken as (
    delete from ${s}.finished where ctid = any (array(select ctid from ${s}.finished limit ${PRUNE_STEP}))
    returning *
  ), counted as (
    insert into ${s}.queue_totals as t select queue, count(*) from taken where queue is not null group by queue
    on conflict (queue) do update set finished = t.finished + excluded.finished
  )
  select coalesce(array_agg(event), '{}') into seqs from taken;
  delete from ${s}.events e
  where seq = any (seqs) and kept_at is null and (select event from ${s}.messages m where m.event = e.seq limit 1) is null;

  old := array(select seq from ${s}.events where kept_at <= now_ms - history_ms order by kept_at limit ${PRUNE_STEP});
  if cardinality(old) > 0 then perform ${s}.leave_history(old); end if;

  pruned := expired + cardinality(seqs) + cardinality(old);
  may_be_more := ${PRUNE_STEP} in (expired, cardinality(seqs), cardinality(old));
end $$;
`;
