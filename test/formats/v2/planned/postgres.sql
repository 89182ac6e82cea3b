-- Started at 2026-12-31T09:37:33.976Z
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA oncebox;

CREATE FUNCTION oncebox.add_events(own jsonb, now_ms bigint, keeps boolean, ids text[], sources text[], types text[], times text[], raws text[], datas text[], previouses text[], traceparents text[], hop_counts integer[], order_keys text[]) RETURNS SETOF text
    LANGUAGE plpgsql
    AS $$
declare
  seqs bigint[];
begin
  with added as (
    insert into "oncebox".events (id, source, type, time, raw, data, previous, traceparent, hops, order_key, kept_at)
    select *, case when keeps then (extract(epoch from e.time::timestamptz) * 1000)::bigint end
    from unnest(ids, sources, types, times, raws, datas, previouses, traceparents, hop_counts, order_keys) e (id, source, type, time)
    returning seq, order_key
  ), ordered as (
    insert into "oncebox".outbox (event, order_key) select * from added where order_key is not null order by seq
  )
  select array_agg(seq) into seqs from added where order_key is null;
  if seqs is not null then return query select "oncebox".fan_out(seqs, own, now_ms); end if;
end $$;

CREATE FUNCTION oncebox.add_timer(timer_key text, timer text, given_id text, retention_ms bigint) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  expiry bigint := (floor(extract(epoch from clock_timestamp()) * 1000)::bigint + retention_ms) / 1000 + 1;
  ignored text;
begin
  if given_id is not null then
    -- Above READ COMMITTED, "on conflict" would abort the caller's transaction. Only a row that is
    -- there shows that the id has been used: a serialization failure must reach the caller.
    for try in 1..2 loop
      begin
        insert into "oncebox".rows values (':emitted', case
    when octet_length(given_id) <= 256 then given_id
    else chr(1) || chr(4) || encode(sha256(convert_to(given_id, 'UTF8')), 'hex') end, '', json_build_object('ttl', expiry)::text, expiry);
        exit;
      exception when unique_violation then
        if try = 2 then return; end if;
        delete from "oncebox".rows where tbl = ':emitted' and key = case
    when octet_length(given_id) <= 256 then given_id
    else chr(1) || chr(4) || encode(sha256(convert_to(given_id, 'UTF8')), 'hex') end and expires_at <= floor(extract(epoch from clock_timestamp()) * 1000)::bigint / 1000;
      end;
    end loop;
  end if;
  insert into "oncebox".rows values (':timers', timer_key, '', timer) on conflict (tbl, key, sort) do update set value = timer;
  if current_setting('oncebox.notify', true) is distinct from 'off' then
    ignored := set_config('oncebox.notify', 'off', true);
    if pg_try_advisory_xact_lock(hashtextextended('"oncebox" notify', 0) # (floor(extract(epoch from clock_timestamp()) * 1000)::bigint / 20)) then
      ignored := pg_notify('oncebox', 'timer');
    end if;
  end if;
end $$;

CREATE FUNCTION oncebox.add_to_outbox(event_id text, is_id_given boolean, event_type text, event_time text, event_raw text, event_data text, event_previous text, event_traceparent text, event_order_key text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  new_n bigint;
  ignored text;
begin
  with added as (
    insert into "oncebox".events (id, source, type, time, raw, data, previous, traceparent, order_key, kept_at)
    values (event_id, 'outbox', event_type, event_time, event_raw, event_data, event_previous, event_traceparent, event_order_key,
      (extract(epoch from event_time::timestamptz) * 1000)::bigint)
    returning seq
  )
  insert into "oncebox".outbox (event, order_key, id_key)
  select seq, event_order_key, case when is_id_given then case
    when octet_length(event_id) <= 256 then event_id
    else chr(1) || chr(4) || encode(sha256(convert_to(event_id, 'UTF8')), 'hex') end end from added returning n into new_n;
  if current_setting('oncebox.notify', true) is distinct from 'off' then
    ignored := set_config('oncebox.notify', 'off', true);
    if pg_try_advisory_xact_lock(hashtextextended('"oncebox" notify', 0) # (floor(extract(epoch from clock_timestamp()) * 1000)::bigint / 20)) then
      ignored := pg_notify('oncebox', new_n::text);
    end if;
  end if;
end $$;

CREATE FUNCTION oncebox.advance_order() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  insert into "oncebox".outbox (queue, order_key) values (old.queue, old.ordered_by);
  return null;
end $$;

CREATE FUNCTION oncebox.begin_attempt(limit_ms text, record_tbl text, record_key text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET lock_timeout TO '0'
    AS $$
declare
  ignored text;
begin
  ignored := set_config('oncebox.attempt', 'open', true) || set_config('idle_in_transaction_session_timeout', limit_ms, true);
  ignored := case when strpos(version(), 'linux') > 0 then set_config('tcp_user_timeout', limit_ms, true) end;
  if current_setting('statement_timeout') = '0' then
    ignored := set_config('statement_timeout', limit_ms, true);
  end if;
  -- Without this, a query outlives its closed connection, locks and all. Other systems refuse the setting.
  if strpos(version(), 'linux') > 0 then
    ignored := set_config('client_connection_check_interval', '1s', true);
  end if;
  if record_key is null then return null; end if;
  ignored := pg_advisory_xact_lock(hashtextextended(record_key, hashtextextended('"oncebox" record', 0)));
  return (select value from "oncebox".rows where tbl = record_tbl and key = record_key and sort = '');
end $$;

CREATE FUNCTION oncebox.cancel_timer(timer_key text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  removed text;
begin
  -- This finds a timer that is newer than the caller's snapshot, which a delete alone would miss.
  insert into "oncebox".rows as r values (':timers', timer_key, '', 'null')
  on conflict (tbl, key, sort) do update set value = r.value where false;
  delete from "oncebox".rows where tbl = ':timers' and key = timer_key and sort = '' returning value into removed;
  return removed != 'null';
end $$;

CREATE FUNCTION oncebox.delete_messages(seqs bigint[], queues text[], receipts bigint[], owner text) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  with w (event, queue, receipt) as (select * from unnest(seqs, queues, receipts)),
  deleted as (
    delete from "oncebox".messages where event = any (seqs) and (
      (event, queue) in (select event, queue from w where receipt is null)
      or (worker = owner and (event, queue, receipt) in (select * from w)))
    returning event, queue
  )
  insert into "oncebox".finished select * from deleted;
end $$;

CREATE FUNCTION oncebox.due_timers(from_due bigint, now_ms bigint, max_count integer) RETURNS SETOF text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  perform set_config('synchronous_commit', 'off', true);
  return query select value from "oncebox".rows where due_at between from_due and now_ms
  order by due_at limit max_count for update skip locked;
end $$;

CREATE FUNCTION oncebox.emit(type text, data json, id text DEFAULT NULL::text, at timestamp with time zone DEFAULT NULL::timestamp with time zone, order_key text DEFAULT NULL::text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$ select "oncebox".emit(type, data::text, id, at, order_key) $$;

CREATE FUNCTION oncebox.emit(type text, data jsonb, id text DEFAULT NULL::text, at timestamp with time zone DEFAULT NULL::timestamp with time zone, order_key text DEFAULT NULL::text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$ select "oncebox".emit(type, data::text, id, at, order_key) $$;

CREATE FUNCTION oncebox.emit(type text, data text, id text DEFAULT NULL::text, at timestamp with time zone DEFAULT NULL::timestamp with time zone, order_key text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  raw text := coalesce(data::json::text, 'null');
  fresh text := gen_random_uuid();
begin
  if type is null or length(type) not between 1 and 128 or type ~ '[*[:cntrl:]]' then
    raise invalid_parameter_value using
      message = 'An event''s type must be 1 to 128 printable characters, without "*".';
  elsif octet_length(id) not between 1 and 2048 then
    raise invalid_parameter_value using message = 'An event''s id must be 1 to 2048 bytes, or null.';
  elsif octet_length(order_key) not between 1 and 1024 then
    raise invalid_parameter_value using message = 'An event''s order_key must be 1 to 1024 bytes, or null.';
  elsif at > clock_timestamp() + interval '31622400 seconds' then
    raise program_limit_exceeded using message = 'An event can wait for at most a year. Give an earlier at.';
  elsif octet_length(raw) > 262144 then
    raise program_limit_exceeded using
      message = format('An event is %s bytes, over the limit of 262144 (256 KiB).', octet_length(raw)),
      hint = 'Put the large part in a row, and emit its key.';
  end if;
  if at > clock_timestamp() then
    perform "oncebox".add_timer(format('["%s"]', fresh), jsonb_strip_nulls(jsonb_build_object(
      'id', format('["%s"]', fresh), 'dueMs', ceil(extract(epoch from at) * 1000)::bigint, 'eventId', coalesce(id, fresh),
      'source', 'outbox', 'type', type, 'raw', raw, 'data', '', 'orderKey', order_key))::text, replace(id, chr(1), chr(1) || chr(2)), 3888000000);
  else
    perform "oncebox".add_to_outbox(
      coalesce(replace(id, chr(1), chr(1) || chr(2)), fresh), id is not null, type,
      to_char(clock_timestamp() at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), raw, '', null, null, replace(order_key, chr(1), chr(1) || chr(2)));
  end if;
end $$;

CREATE FUNCTION oncebox.end_leases(seqs bigint[], queues text[], owners text[], receipts bigint[], states text[], ats bigint[], attempt_counts integer[], crash_counts integer[], errors text[], error_groups text[], groups text[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  w record;
begin
  for w in select * from unnest(seqs, queues, owners, receipts, states, ats, attempt_counts, crash_counts, errors, error_groups, groups)
    u (event, queue, worker, receipt, state, at, attempts, crashes, error, error_group, waits_for)
  loop
    update "oncebox".messages m set
      worker = null, receipt = null, lease_until = null,
      waits_for = case when w.state is null then m.waits_for else w.waits_for end,
      state = case w.state when 'waiting' then case when replay_of is null then 'waiting' else 'replayed' end else coalesce(w.state, m.state) end,
      at = coalesce(w.at, m.at),
      attempts = coalesce(w.attempts, m.attempts), crashes = coalesce(w.crashes, m.crashes),
      error = coalesce(w.error, m.error),
      error_group = case when w.error is null then coalesce(m.error_group, w.error_group) else w.error_group end
    where (m.event, m.queue) = (w.event, w.queue) and ((m.worker, m.receipt) = (w.worker, w.receipt)) is true;
  end loop;
end $$;

CREATE FUNCTION oncebox.fan_out(seqs bigint[], own jsonb, now_ms bigint, only_queue text DEFAULT NULL::text) RETURNS SETOF text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  -- A version that adds a subscription takes this lock, and so waits for commits that missed it.
  perform pg_advisory_xact_lock_shared(hashtextextended('"oncebox" subscriptions', 0));
  return query
  with wanted as materialized (
    select distinct w.* from "oncebox".app, jsonb_to_recordset(own || subscriptions) w (queue text, pattern text, "except" text[], ordered boolean)
  ), routed as (
    select distinct e.seq, w.queue collate "C", octet_length(e.raw) as bytes, e.copy_of as replay_of, e.kept_at,
      case when w.queue in (select queue from wanted where ordered) then e.order_key end as ordered_by
    from "oncebox".events e left join wanted w on w.queue = coalesce(only_queue, w.queue) and e.source <> all (w."except")
      and (e.type = w.pattern or (right(w.pattern, 1) = '*' and starts_with(e.type, left(w.pattern, -1))))
    where e.seq = any (seqs)
  ), unrouted as (
    insert into "oncebox".finished select seq, null from routed where queue is null and kept_at is null
  ), added as (
    insert into "oncebox".messages (event, queue, at, bytes, ordered_by, replay_of, state)
    select seq, queue, now_ms, bytes, ordered_by, replay_of, case
      when ordered_by is null then case when replay_of is null then 'waiting' else 'replayed' end
      when seq > min(seq) over (partition by queue, ordered_by) then 'behind'
      else coalesce((select 'behind' from "oncebox".messages m where (m.queue, m.ordered_by) = (r.queue, r.ordered_by) limit 1), case when replay_of is null then 'waiting' else 'replayed' end)
    end from routed r where queue is not null order by seq returning queue
  )
  select distinct queue from added;
end $$;

CREATE FUNCTION oncebox.finish_attempt(record_tbl text, record_key text, record text, expiry bigint, acked bigint, acked_queue text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  with recorded as (insert into "oncebox".rows values (record_tbl, record_key, '', record, expiry)),
  deleted as (delete from "oncebox".messages where event = acked and queue = acked_queue returning event, queue)
  insert into "oncebox".finished select * from deleted;
end $$;

CREATE FUNCTION oncebox.heads(queues text[], from_ats bigint[], from_events bigint[], from_seq bigint, from_due bigint) RETURNS json
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  began timestamptz := clock_timestamp();
  heads json;
  oldest bigint;
  next_due bigint;
begin
  select coalesce(json_agg(json_build_object(
    'waiting', (
      select array[at, event] from "oncebox".messages
      where worker is null and queue = q.name and state = 'waiting' and (at, event) >= (from_at, from_event)
      order by at, event limit 1),
    'replayed', (select at from "oncebox".messages where worker is null and queue = q.name and state = 'replayed' order by at limit 1),
    'suspect', (select at from "oncebox".messages where worker is null and queue = q.name and state = 'suspect' order by at limit 1),
    'paused', coalesce((select until from "oncebox".pauses where queue = q.name), 0),
    'unwanted', array(
      with recursive states (name) as (
        select 'unwanted' collate "C"
        union all
        select (
          select state from "oncebox".messages
          where worker is null and queue = q.name and state > states.name and state < 'unwanted!' order by state limit 1)
        from states where states.name is not null
      )
      select substr(name, 10) from states where name > 'unwanted')
  ) order by n), '[]') into heads
  from unnest(queues, from_ats, from_events) with ordinality q (name, from_at, from_event, n);
  select (select n from "oncebox".outbox where n >= from_seq order by n limit 1),
    (select due_at from "oncebox".rows where due_at >= from_due order by due_at limit 1) into oldest, next_due;
  return json_build_object('queues', heads, 'outbox', oldest, 'timer', next_due,
    'tookMs', extract(epoch from clock_timestamp() - began) * 1000);
end $$;

CREATE FUNCTION oncebox.in_queue(seqs bigint[], wanted_queue text) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  return query
  select event from "oncebox".messages where event = any (seqs) and (queue != wanted_queue) is not true
  union select replay_of from "oncebox".messages where replay_of = any (seqs) and (queue != wanted_queue) is not true;
end $$;

CREATE FUNCTION oncebox.lease(wanted_queue text, wanted_state text, from_at bigint, from_event bigint, due_by bigint, max_count integer, new_worker text, new_receipt bigint, now_ms bigint, lease_ms integer) RETURNS TABLE(seq bigint, attempts integer, crashes integer, id text, source text, type text, "time" text, raw text, data text, previous text, traceparent text, hops integer, order_key text, again text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
#variable_conflict use_column
declare
  leased_count integer;
begin
  perform set_config('synchronous_commit', 'off', true), case when strpos(version(), 'linux') > 0 then set_config('tcp_user_timeout', '10s', true) end;
  return query
  with due as (
    select event, at, bytes from "oncebox".messages
    where worker is null and queue = wanted_queue and state = wanted_state
      and (at, event) >= (from_at, from_event) and at <= due_by
      and not exists (select from "oncebox".pauses p where p.queue = wanted_queue and p.until > now_ms)
    order by at, event limit max_count for update skip locked
  ), leased as (
    update "oncebox".messages set worker = new_worker, receipt = new_receipt, lease_until = now_ms + lease_ms
    where queue = wanted_queue and event = any (array(
      select event from (select event, sum(bytes) over (order by at, event) - bytes as ahead from due) d
      where ahead < 8388608))
    returning event, at, attempts, crashes
  )
  select seq, attempts, crashes, id, source, type, time, raw, data, previous, traceparent, hops, order_key, again
  from leased, lateral (select * from "oncebox".events where seq = event limit 1) e order by at, event;
  get diagnostics leased_count = row_count;
  if wanted_state = 'waiting' and leased_count < max_count and (select at from "oncebox".messages where worker is null and queue = wanted_queue and state = 'replayed' order by at limit 1) <= due_by then
    return query select * from "oncebox".lease(
      wanted_queue, 'replayed', 0, 0, due_by, max_count - leased_count, new_worker, new_receipt, now_ms, lease_ms);
  end if;
end $$;

CREATE FUNCTION oncebox.leave_history(seqs bigint[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  unrouted bigint[];
begin
  -- Otherwise prune() could pass over the last message's ack while the event still looks kept.
  perform set_config('idle_in_transaction_session_timeout', '10s', true), pg_advisory_xact_lock(hashtextextended('"oncebox" prune', 0));
  -- An event moves from the outbox to its queues, so they are read in that order.
  unrouted := array(select event from "oncebox".outbox where n > 0 intersect select unnest(seqs));
  delete from "oncebox".events e where seq = any (array(select unnest(seqs) except select unnest(unrouted)))
    and (select event from "oncebox".messages m where m.event = e.seq limit 1) is null;
  return query update "oncebox".events set kept_at = null where seq = any (seqs) returning seq;
end $$;

CREATE FUNCTION oncebox.lock_indexes() RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  perform set_config('lock_timeout', '500ms', true), set_config('idle_in_transaction_session_timeout', '10s', true);
  perform pg_advisory_xact_lock(hashtextextended('"oncebox" indexes', 0));
end $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE oncebox.rows (
    tbl text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    sort text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    expires_at bigint,
    due_at bigint GENERATED ALWAYS AS (
CASE
    WHEN (tbl = ':timers'::text) THEN ("substring"(value, '"dueMs": ?([0-9]+)'::text))::bigint
    ELSE NULL::bigint
END) STORED
)
WITH (autovacuum_vacuum_scale_factor='0.05');

CREATE FUNCTION oncebox.lock_rows(tbls text[], keys text[], sorts text[], guesses text[], expiries bigint[], wait_ms text) RETURNS SETOF oncebox.rows
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  perform set_config('lock_timeout', wait_ms, true), set_config('idle_in_transaction_session_timeout', '10s', true), case when strpos(version(), 'linux') > 0 then set_config('tcp_user_timeout', '10s', true) end;
  with added as (
    insert into "oncebox".rows as r select * from unnest(tbls, keys, sorts, guesses, expiries)
    on conflict (tbl, key, sort) do update set value = r.value where false
    returning tbl, key, sort
  )
  select array_agg(tbl), array_agg(key), array_agg(sort) into tbls, keys, sorts
  from (select * from unnest(tbls, keys, sorts) except select * from added) e (tbl, key, sort);
  return query select r.* from unnest(tbls, keys, sorts) w (tbl, key, sort), lateral (select * from "oncebox".rows f where (f.tbl, f.key, f.sort) = (w.tbl, w.key, w.sort) limit 1) r;
end $$;

CREATE FUNCTION oncebox.prune(now_ms bigint, history_ms bigint, OUT pruned bigint, OUT may_be_more boolean) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  expired bigint;
  seqs bigint[];
  old bigint[];
begin
  if not pg_try_advisory_xact_lock(hashtextextended('"oncebox" prune', 0)) then return; end if;
  perform set_config('synchronous_commit', 'off', true);
  delete from "oncebox".rows where ctid = any (array(
    select ctid from "oncebox".rows where expires_at <= now_ms / 1000 order by expires_at
    limit 2000 for update skip locked));
  get diagnostics expired = row_count;

  with taken as (
    delete from "oncebox".finished where ctid = any (array(select ctid from "oncebox".finished limit 2000))
    returning *
  ), counted as (
    insert into "oncebox".queue_totals as t select queue, count(*) from taken where queue is not null group by queue
    on conflict (queue) do update set finished = t.finished + excluded.finished
  )
  select coalesce(array_agg(event), '{}') into seqs from taken;
  delete from "oncebox".events e
  where seq = any (seqs) and kept_at is null and (select event from "oncebox".messages m where m.event = e.seq limit 1) is null;

  old := array(select seq from "oncebox".events where kept_at <= now_ms - history_ms order by kept_at limit 2000);
  if cardinality(old) > 0 then perform "oncebox".leave_history(old); end if;

  pruned := expired + cardinality(seqs) + cardinality(old);
  may_be_more := 2000 in (expired, cardinality(seqs), cardinality(old));
end $$;

CREATE FUNCTION oncebox.read_rows(tbls text[], keys text[], sorts text[]) RETURNS TABLE(n bigint, value text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  return query select w.n, r.value
  from unnest(tbls, keys, sorts) with ordinality w (tbl, key, sort, n), lateral (select f.value from "oncebox".rows f where (f.tbl, f.key, f.sort) = (w.tbl, w.key, w.sort) limit 1) r;
end $$;

CREATE FUNCTION oncebox.refuse_commit() RETURNS integer
    LANGUAGE plpgsql
    AS $$
begin
  raise invalid_transaction_termination using
    message = 'A handler cannot commit the transaction of tx.client.',
    hint = 'Send BEGIN, COMMIT and ROLLBACK each as a query of its own. They then act on a savepoint.';
end $$;

CREATE FUNCTION oncebox.replay(seqs bigint[], own jsonb, now_ms bigint, to_queue text, again_id text) RETURNS integer
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  copies bigint[];
  has_order boolean;
begin
  with copied as (
    insert into "oncebox".events (id, source, type, time, raw, data, previous, traceparent, hops, order_key, again, copy_of)
    select id, source, type, time, raw, data, previous, traceparent, hops, order_key, again_id, seq
    from "oncebox".events where seq = any (seqs) and (kept_at is null) is false order by kept_at, seq
    returning seq, order_key
  )
  select coalesce(array_agg(seq), '{}'), count(order_key) > 0 into copies, has_order from copied;
  -- Only one process at a time may decide which message of an order key is the first.
  if has_order then perform set_config('idle_in_transaction_session_timeout', '10s', true), pg_advisory_xact_lock(hashtextextended('"oncebox" outbox', 0)); end if;
  perform "oncebox".fan_out(copies, own, now_ms, to_queue);
  return cardinality(copies);
end $$;

CREATE FUNCTION oncebox.route_outbox(own jsonb, now_ms bigint, from_seq bigint, retention_ms bigint, OUT last_seq bigint, OUT has_changed boolean, OUT unwanted json) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  seqs bigint[];
  left_queues text[];
  left_keys text[];
  left_queue text;
  expiry bigint := (now_ms + retention_ms) / 1000 + 1;
begin
  perform set_config('synchronous_commit', 'off', true), set_config('lock_timeout', '2s', true), pg_advisory_xact_lock(hashtextextended('"oncebox" outbox', 0));
  with oldest as (
    select n, order_key, event from "oncebox".outbox where n >= from_seq order by n limit 1000
  ), taken as (
    -- An earlier event of the same order key may have committed behind from_seq.
    delete from "oncebox".outbox where n = any (array(
      select n from oldest union all
      select late.n from (select distinct order_key from oldest where event is not null) k, lateral (
        select n from "oncebox".outbox o where o.order_key = k.order_key and o.event is not null and n < from_seq
        order by n desc) late))
    returning *
  ), earliest as (
    select min(event) as event, id_key from taken where id_key is not null group by id_key
  ), unused as (
    insert into "oncebox".rows as r
    select ':emitted', id_key, '', json_build_object('ttl', expiry)::text, expiry from earliest order by id_key
    on conflict (tbl, key, sort) do update set value = excluded.value, expires_at = expiry
    where r.expires_at <= now_ms / 1000 returning key
  ), kept as (
    select event from taken where id_key is null and event is not null
    union all select event from earliest where (id_key in (select key from unused)) is true
  ), repeats as (
    delete from "oncebox".events where seq = any (array(select event from taken except select event from kept))
  )
  select max(n), array(select event from kept), array_agg(queue) filter (where event is null), array_agg(order_key) filter (where event is null)
  into last_seq, seqs, left_queues, left_keys from taken;

  for left_queue in select distinct unnest(left_queues) loop
    update "oncebox".messages set state = case when replay_of is null then 'waiting' else 'replayed' end, at = now_ms where queue = left_queue and event = any (array(
      select first.event from (select distinct * from unnest(left_queues, left_keys)) k (queue, ordered_by), lateral (
        select event, state from "oncebox".messages f where (f.queue, f.ordered_by) = (k.queue, k.ordered_by)
        order by state = 'behind', event limit 1) first
      where k.queue = left_queue and first.state = 'behind'));
    if found then has_changed := true; end if;
  end loop;
  if cardinality(seqs) > 0 then
    perform "oncebox".fan_out(seqs, own, now_ms);
    has_changed := true;
    -- Nothing has checked the type of an event from emit(), which may be misspelt.
    select json_object_agg(type, id) into unwanted from "oncebox".events e
    where seq = any (seqs) and data = '' and (select event from "oncebox".messages where event = e.seq limit 1) is null;
  end if;
end $$;

CREATE FUNCTION oncebox.save_entries(idxs text[], ties text[], keys text[], sorts text[], row_keys text[], row_sorts text[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  with w (idx, tie, key, sort, row_key, row_sort) as (select * from unnest(idxs, ties, keys, sorts, row_keys, row_sorts)),
  deleted as (
    delete from "oncebox".index_entries where ctid = any (array(
      select e.ctid from w, lateral (select ctid from "oncebox".index_entries f where (f.idx, f.tie) = (w.idx, w.tie) limit 1) e
      where w.key is null))
  )
  insert into "oncebox".index_entries as e select * from w where key is not null
  on conflict (idx, tie) do update set key = excluded.key, sort = excluded.sort
  where (e.key, e.sort) != (excluded.key, excluded.sort);
end $$;

CREATE FUNCTION oncebox.save_rows(tbls text[], keys text[], sorts text[], vals text[], expiries bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  with w (tbl, key, sort, value, expires_at) as (select * from unnest(tbls, keys, sorts, vals, expiries)),
  deleted as (
    delete from "oncebox".rows where ctid = any (array(select r.ctid from w, lateral (select ctid from "oncebox".rows f where (f.tbl, f.key, f.sort) = (w.tbl, w.key, w.sort) limit 1) r where w.value is null))
  )
  insert into "oncebox".rows select * from w where value is not null
  on conflict (tbl, key, sort) do update set value = excluded.value, expires_at = excluded.expires_at;
end $$;

CREATE FUNCTION oncebox.stored_indexes() RETURNS SETOF text
    LANGUAGE plpgsql
    AS $$
begin
  perform pg_advisory_xact_lock_shared(hashtextextended('"oncebox" indexes', 0));
  return query select definition from "oncebox".indexes;
end $$;

CREATE FUNCTION oncebox.wake(queues text[], groups text[], counts integer[], ats bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  w record;
begin
  perform set_config('synchronous_commit', 'off', true);
  for w in select * from unnest(queues, groups, counts, ats) u (queue, waits_for, count, at) loop
    update "oncebox".messages set at = w.at where queue = w.queue and (at > w.at) is true and event = any (array(
      select event from "oncebox".messages where queue = w.queue and waits_for = w.waits_for and worker is null
      order by replay_of is not null, at limit w.count for update skip locked));
  end loop;
end $$;

CREATE TABLE oncebox.app (
    format integer NOT NULL,
    name text,
    subscriptions jsonb DEFAULT '[]'::jsonb NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

CREATE TABLE oncebox.events (
    seq bigint NOT NULL,
    id text NOT NULL,
    source text NOT NULL,
    type text NOT NULL,
    "time" text NOT NULL,
    raw text NOT NULL,
    data text,
    previous text,
    traceparent text,
    hops integer,
    order_key text COLLATE pg_catalog."C",
    again text,
    kept_at bigint,
    copy_of bigint
)
WITH (autovacuum_vacuum_scale_factor='0.05');

ALTER TABLE oncebox.events ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncebox.events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE oncebox.finished (
    event bigint NOT NULL,
    queue text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

CREATE TABLE oncebox.index_entries (
    idx text NOT NULL COLLATE pg_catalog."C",
    tie text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    sort text NOT NULL COLLATE pg_catalog."C",
    row_key text NOT NULL COLLATE pg_catalog."C",
    row_sort text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.05');

CREATE TABLE oncebox.indexes (
    id text NOT NULL COLLATE pg_catalog."C",
    definition text NOT NULL,
    filled_to text[] DEFAULT '{"",""}'::text[]
);

CREATE TABLE oncebox.messages (
    event bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'waiting'::text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    bytes integer NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    worker text,
    receipt bigint,
    lease_until bigint,
    error text,
    error_group text COLLATE pg_catalog."C",
    waits_for text COLLATE pg_catalog."C",
    ordered_by text COLLATE pg_catalog."C",
    replay_of bigint
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

CREATE TABLE oncebox.outbox (
    n bigint NOT NULL,
    event bigint,
    id_key text COLLATE pg_catalog."C",
    order_key text COLLATE pg_catalog."C",
    queue text COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

ALTER TABLE oncebox.outbox ALTER COLUMN n ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME oncebox.outbox_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE oncebox.pauses (
    queue text NOT NULL COLLATE pg_catalog."C",
    until bigint NOT NULL
);

CREATE TABLE oncebox.queue_totals (
    queue text NOT NULL COLLATE pg_catalog."C",
    finished bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

CREATE TABLE oncebox.workers (
    name text NOT NULL,
    seen_at bigint DEFAULT 0 NOT NULL,
    leases_until bigint DEFAULT 0 NOT NULL,
    definition text,
    queues text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on');

INSERT INTO oncebox.app (format, name, subscriptions) VALUES (2, 'planned', '[{"queue": "timed", "except": [], "pattern": "due", "unwantedMs": 0, "countedAtMs": 1798709854214}, {"queue": "timed", "except": [], "pattern": "daily.tick", "unwantedMs": 0, "countedAtMs": 1798709854214}, {"queue": "ordered", "except": [], "ordered": true, "pattern": "step", "unwantedMs": 0, "countedAtMs": 1798709854214}, {"queue": "paced", "except": [], "pattern": "call", "unwantedMs": 0, "countedAtMs": 1798709854214}]');

INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (1, '01a2cb76-4027-7d15-ab04-762ce68b0001', 'step', 'step', '2026-12-31T09:37:34.247Z', '{"id":"r1"}', NULL, NULL, NULL, NULL, 'r', NULL, 1798709854247, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (2, '01a2cb76-4027-7d15-ab04-762ce68b0002', 'step', 'step', '2026-12-31T09:37:34.247Z', '{"id":"d1"}', NULL, NULL, NULL, NULL, 'd', NULL, 1798709854247, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (3, '01a2cb76-4027-7d15-ab04-762ce68b0003', 'step', 'step', '2026-12-31T09:37:34.247Z', '{"id":"r2"}', NULL, NULL, NULL, NULL, 'r', NULL, 1798709854247, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (4, '01a2cb76-4027-7d15-ab04-762ce68b0004', 'step', 'step', '2026-12-31T09:37:34.247Z', '{"id":"d2"}', NULL, NULL, NULL, NULL, 'd', NULL, 1798709854247, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (5, '01a2cb76-4027-7d15-ab04-762ce68b0005', 'step', 'step', '2026-12-31T09:37:34.247Z', '{"id":"r3"}', NULL, NULL, NULL, NULL, 'r', NULL, 1798709854247, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (6, '01a2cb76-402c-7cb7-9438-3985d3951001', 'call', 'call', '2026-12-31T09:37:34.252Z', '{"id":"a1"}', NULL, NULL, NULL, NULL, NULL, NULL, 1798709854252, NULL);
INSERT INTO oncebox.events (seq, id, source, type, "time", raw, data, previous, traceparent, hops, order_key, again, kept_at, copy_of) OVERRIDING SYSTEM VALUE VALUES (7, '01a2cb76-4053-7078-8798-2f7c63840001', 'call', 'call', '2026-12-31T09:37:34.291Z', '{"id":"a2"}', NULL, NULL, NULL, NULL, NULL, NULL, 1798709854291, NULL);

INSERT INTO oncebox.finished (event, queue) VALUES (6, 'paced');

INSERT INTO oncebox.index_entries (idx, tie, key, sort, row_key, row_sort) VALUES ('aeac507e5970', 'a1', 'call', '3ff0000000000000', 'a1', '');

INSERT INTO oncebox.indexes (id, definition, filled_to) VALUES ('aeac507e5970', '{"id":"aeac507e5970","table":{"name":"done","key":"id","keyType":"string"},"keys":{"key":"kind","keyType":"string","sortKey":"n","sortKeyType":"number"}}', NULL);

INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (3, 'ordered', 'behind', 1798709854252, 11, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'r', NULL);
INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (4, 'ordered', 'behind', 1798709854252, 11, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'd', NULL);
INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (5, 'ordered', 'behind', 1798709854252, 11, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'r', NULL);
INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (1, 'ordered', 'waiting', 1798713454266, 11, 1, 0, NULL, NULL, NULL, 'The handler asked for a retry after 3600000 ms.', 'd8d6ea254d', NULL, 'r', NULL);
INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (2, 'ordered', 'dead', 1798709854278, 11, 1, 0, NULL, NULL, NULL, 'Parked on purpose.', '92f5e72aa5', NULL, 'd', NULL);
INSERT INTO oncebox.messages (event, queue, state, at, bytes, attempts, crashes, worker, receipt, lease_until, error, error_group, waits_for, ordered_by, replay_of) VALUES (7, 'paced', 'waiting', 1798713504001, 11, 0, 0, NULL, NULL, NULL, NULL, 'e3b0c44298', '["paced","a"]', NULL, NULL);

INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':timers', '["schedule","daily","tick"]', '', '{"id":"[\"schedule\",\"daily\",\"tick\"]","missed":"all","cron":"0 3 * * *","timeZone":"Asia/Tokyo","dueMs":1798740000000,"schedule":"daily","renewedMs":1798709854217}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':timers', '["01a2cb76-4023-710c-b851-15b0e2203000"]', '', '{"_oncebox":"01a2cb76-4024-7d5a-9655-9ba35df2c003","id":"[\"01a2cb76-4023-710c-b851-15b0e2203000\"]","dueMs":1798713454243,"eventId":"01a2cb76-4023-710c-b851-15b0e2203000","source":"set-timers","type":"due","raw":"{\"id\":\"unnamed\"}"}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':timers', '["due","cancelled"]', '', '{"_oncebox":"01a2cb76-4024-7d5a-9655-9ba35df2c003","id":"[\"due\",\"cancelled\"]","dueMs":1798713454244,"timer":"cancelled","eventId":"01a2cb76-4024-7d5a-9655-9ba35df2c001","source":"set-timers","type":"due","raw":"{\"id\":\"cancelled\"}"}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':timers', '["due","far"]', '', '{"_oncebox":"01a2cb76-4024-7d5a-9655-9ba35df2c003","id":"[\"due\",\"far\"]","dueMs":1799069854244,"timer":"far","eventId":"01a2cb76-4024-7d5a-9655-9ba35df2c002","source":"set-timers","type":"due","raw":"{\"id\":\"far\"}"}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':timers', '["due","named"]', '', '{"_oncebox":"01a2cb76-4024-7d5a-9655-9ba35df2c003","id":"[\"due\",\"named\"]","dueMs":1798713454244,"timer":"named","eventId":"01a2cb76-4024-7d5a-9655-9ba35df2c000","source":"set-timers","type":"due","raw":"{\"id\":\"named\"}"}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':processed', '["paced","call","01a2cb76-402c-7cb7-9438-3985d3951001"]', '', '{"owner":"01a2cb76-403f-754b-ad8f-20dea98a4000","id":"[\"paced\",\"call\",\"01a2cb76-402c-7cb7-9438-3985d3951001\"]","ttl":1802597855,"trail":{"doneAtMs":1798709854279,"caused":[],"type":"call","attempt":1}}', 1802597855);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES ('done', 'a1', '', '{"id":"a1","_oncebox":"01a2cb76-4047-7cce-9928-4d164ec58000","kind":"call","n":1,"atMs":1798709854279,"times":1}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES ('done', 'last call', '', '{"_oncebox":"01a2cb76-4047-7cce-9928-4d164ec58000","id":"last call","n":1}', NULL);
INSERT INTO oncebox.rows (tbl, key, sort, value, expires_at) VALUES (':pace', '["paced","a"]', '', '{"id":"[\"paced\",\"a\"]","starts":[[1798709904000,1]],"permits":{},"heldUntilMs":0,"backlogUntilMs":1798717104001,"runMs":0,"version":"01a2cb76-4057-7f3a-93a7-20989074e000","ttl":1798720765,"consumer":"paced","group":"a"}', 1798720765);

SELECT pg_catalog.setval('oncebox.events_seq_seq', 7, true);

SELECT pg_catalog.setval('oncebox.outbox_n_seq', 5, true);

ALTER TABLE ONLY oncebox.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY oncebox.index_entries
    ADD CONSTRAINT index_entries_pkey PRIMARY KEY (idx, tie);

ALTER TABLE ONLY oncebox.indexes
    ADD CONSTRAINT indexes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY oncebox.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (event, queue);

ALTER TABLE ONLY oncebox.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (n);

ALTER TABLE ONLY oncebox.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (queue);

ALTER TABLE ONLY oncebox.queue_totals
    ADD CONSTRAINT queue_totals_pkey PRIMARY KEY (queue);

ALTER TABLE ONLY oncebox.rows
    ADD CONSTRAINT rows_pkey PRIMARY KEY (tbl, key, sort);

ALTER TABLE ONLY oncebox.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);

CREATE INDEX history_by_id ON oncebox.events USING btree (hashtext(id)) WHERE (kept_at IS NOT NULL);

CREATE INDEX history_by_time ON oncebox.events USING btree (kept_at, seq) WHERE (kept_at IS NOT NULL);

CREATE INDEX history_by_type ON oncebox.events USING btree (hashtext(type), kept_at, seq) WHERE (kept_at IS NOT NULL);

CREATE INDEX index_entries_in_order ON oncebox.index_entries USING btree (idx, key, sort, tie);

CREATE INDEX messages_by_error ON oncebox.messages USING btree (queue, error_group, at, event) WHERE (state = 'dead'::text);

CREATE INDEX messages_by_group ON oncebox.messages USING btree (queue, waits_for, ((replay_of IS NOT NULL)), at) WHERE ((waits_for IS NOT NULL) AND (worker IS NULL));

CREATE INDEX messages_by_lease ON oncebox.messages USING btree (lease_until) WHERE (worker IS NOT NULL);

CREATE INDEX messages_by_order ON oncebox.messages USING btree (queue, ordered_by, ((state = 'behind'::text)), event) WHERE (ordered_by IS NOT NULL);

CREATE INDEX messages_by_original ON oncebox.messages USING btree (replay_of, queue) WHERE (replay_of IS NOT NULL);

CREATE INDEX messages_by_state ON oncebox.messages USING btree (queue, state, at, event) WHERE (worker IS NULL);

CREATE INDEX outbox_by_order ON oncebox.outbox USING btree (order_key, n) WHERE ((order_key IS NOT NULL) AND (event IS NOT NULL));

CREATE INDEX rows_by_due_time ON oncebox.rows USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX rows_by_expiry ON oncebox.rows USING btree (expires_at) WHERE (expires_at IS NOT NULL);

CREATE TRIGGER order_advanced AFTER DELETE OR UPDATE OF ordered_by ON oncebox.messages FOR EACH ROW WHEN ((old.ordered_by IS NOT NULL)) EXECUTE FUNCTION oncebox.advance_order();

REVOKE ALL ON FUNCTION oncebox.add_events(own jsonb, now_ms bigint, keeps boolean, ids text[], sources text[], types text[], times text[], raws text[], datas text[], previouses text[], traceparents text[], hop_counts integer[], order_keys text[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.add_timer(timer_key text, timer text, given_id text, retention_ms bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.add_to_outbox(event_id text, is_id_given boolean, event_type text, event_time text, event_raw text, event_data text, event_previous text, event_traceparent text, event_order_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.advance_order() FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.begin_attempt(limit_ms text, record_tbl text, record_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.cancel_timer(timer_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.delete_messages(seqs bigint[], queues text[], receipts bigint[], owner text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.due_timers(from_due bigint, now_ms bigint, max_count integer) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.emit(type text, data json, id text, at timestamp with time zone, order_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.emit(type text, data jsonb, id text, at timestamp with time zone, order_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.emit(type text, data text, id text, at timestamp with time zone, order_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.end_leases(seqs bigint[], queues text[], owners text[], receipts bigint[], states text[], ats bigint[], attempt_counts integer[], crash_counts integer[], errors text[], error_groups text[], groups text[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.fan_out(seqs bigint[], own jsonb, now_ms bigint, only_queue text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.finish_attempt(record_tbl text, record_key text, record text, expiry bigint, acked bigint, acked_queue text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.heads(queues text[], from_ats bigint[], from_events bigint[], from_seq bigint, from_due bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.in_queue(seqs bigint[], wanted_queue text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.lease(wanted_queue text, wanted_state text, from_at bigint, from_event bigint, due_by bigint, max_count integer, new_worker text, new_receipt bigint, now_ms bigint, lease_ms integer) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.leave_history(seqs bigint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.lock_indexes() FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.lock_rows(tbls text[], keys text[], sorts text[], guesses text[], expiries bigint[], wait_ms text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.prune(now_ms bigint, history_ms bigint, OUT pruned bigint, OUT may_be_more boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.read_rows(tbls text[], keys text[], sorts text[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.refuse_commit() FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.replay(seqs bigint[], own jsonb, now_ms bigint, to_queue text, again_id text) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.route_outbox(own jsonb, now_ms bigint, from_seq bigint, retention_ms bigint, OUT last_seq bigint, OUT has_changed boolean, OUT unwanted json) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.save_entries(idxs text[], ties text[], keys text[], sorts text[], row_keys text[], row_sorts text[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.save_rows(tbls text[], keys text[], sorts text[], vals text[], expiries bigint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.stored_indexes() FROM PUBLIC;

REVOKE ALL ON FUNCTION oncebox.wake(queues text[], groups text[], counts integer[], ats bigint[]) FROM PUBLIC;
