-- Lead events: what each rule makes of each execution.

-- Names a rule, a node run and an item. It leaves out the execution, because a retry repeats the
-- node runs of the execution that it retries. p_order is [run, output, item]. p_nth tells apart the
-- runs of one millisecond, where n8n is too old to number them.
CREATE FUNCTION puller._slot(p_rule_id text, p_occurred_at timestamptz, p_order jsonb, p_nth integer)
RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT md5(concat_ws(' ', p_rule_id, extract(epoch FROM p_occurred_at), p_order, p_nth))::uuid
$$;

-- Of an event and the retries' copies of it, exactly one counts: the original if it is archived, and
-- otherwise the earliest copy. So the count is the same in any order of arrival.
CREATE FUNCTION puller._count_one_of(p_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE puller._lead_events l
    SET state = CASE WHEN settled.repeats IS NULL THEN 'counted' ELSE 'repeated' END, repeats = settled.repeats
    FROM (
        SELECT id, is_retry_copy, nullif(first_value(id) OVER (
            PARTITION BY source, workflow_id ORDER BY is_retry_copy, execution_id, archive_id), id) AS repeats
        FROM puller._lead_events WHERE id = ANY (p_ids) AND state <> 'withdrawn'
    ) settled
    -- With l.is_retry_copy, Postgres could read the whole index of copies for each event.
    WHERE l.id = ANY (p_ids) AND l.id = settled.id AND settled.is_retry_copy
      AND (l.repeats IS DISTINCT FROM settled.repeats OR l.state = 'repeated' AND settled.repeats IS NULL);
END $$;

-- If the log already has one of these events, the one that counts now takes over its position. So the
-- event is not logged a second time.
CREATE FUNCTION puller._hand_over_position(p_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    handover record;
BEGIN
    FOR handover IN
        -- MATERIALIZED, or Postgres could read the whole index of events to log, which `rules apply` fills.
        WITH same_event AS MATERIALIZED (SELECT * FROM puller._lead_events WHERE id = ANY (p_ids))
        SELECT DISTINCT ON (source, workflow_id) old.id AS old_id, new.id AS new_id, old.position, old.recorded_at
        FROM same_event old JOIN same_event new USING (source, workflow_id)
        WHERE old.state <> 'counted' AND old.position IS NOT NULL AND new.state = 'counted' AND new.position IS NULL
        ORDER BY source, workflow_id, new.execution_id = old.execution_id DESC, new.id
    LOOP
        UPDATE puller._lead_events SET
            position = CASE id WHEN handover.new_id THEN handover.position END,
            recorded_at = CASE id WHEN handover.new_id THEN handover.recorded_at END
        WHERE id IN (handover.old_id, handover.new_id);
    END LOOP;
END $$;

-- Does nothing unless some retry has a copy in this slot. p_key is the event's key, or without a
-- key, its first reference.
CREATE FUNCTION puller._settle_retry_copies(p_slot uuid, p_key text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    run_started_at timestamptz := (
        SELECT occurred_at FROM puller._lead_events WHERE slot = p_slot AND is_retry_copy LIMIT 1);
    same_event bigint[];
BEGIN
    IF run_started_at IS NOT NULL THEN
        same_event := ARRAY(
            SELECT id FROM puller._lead_events
            WHERE (key = p_key AND occurred_at = run_started_at
                   OR reference_keys @> ARRAY[p_key] AND reference_keys <> '{}') AND slot = p_slot
            FOR UPDATE);
        PERFORM puller._count_one_of(same_event);
        PERFORM puller._hand_over_position(same_event);
    END IF;
END $$;

-- An execution that a restored n8n has ended again repeats its first node runs, as a retry does. Those
-- runs began before its earlier end. Returns the time of that end, by archive id.
CREATE FUNCTION puller._get_earlier_ends(p_archive_ids bigint[]) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_object_agg(e.id, earlier.stopped_at) FROM puller._executions e, LATERAL (
        SELECT max(stopped_at) AS stopped_at FROM puller._with_execution_id(e.source, e.execution_id)
        WHERE id < e.id) earlier
    WHERE e.id = ANY (p_archive_ids) AND earlier.stopped_at IS NOT NULL;
END $$;

-- An event as a rule makes it. Only a trial brings an id.
CREATE TYPE puller._derived_event AS (
    id bigint, archive_id bigint, execution_id bigint, occurred_at timestamptz, slot uuid,
    is_retry_copy boolean, in_failed_input boolean, source text, workflow_id text, rule_id text, type text,
    key text, seen_behind text[], systems text[], reference_keys text[], data jsonb);

CREATE FUNCTION puller._parse_lead_events(p_events json, p_earlier_ends jsonb)
RETURNS puller._derived_event[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT (id, archive_id, execution_id, occurred_at, puller._slot(rule_id, occurred_at, data -> 'order', nth),
                is_retry_copy OR (occurred_at <= (p_earlier_ends ->> archive_id::text)::timestamptz) IS TRUE,
                in_failed_input, source, workflow_id, rule_id, type, key, seen_behind, systems, "references",
                data)::puller._derived_event
        FROM json_to_recordset(p_events) e (
            id bigint, archive_id bigint, execution_id bigint, occurred_at timestamptz, nth integer,
            is_retry_copy boolean, in_failed_input boolean, source text, workflow_id text, rule_id text, type text,
            key text, seen_behind text[], systems text[], "references" text[], data jsonb));
END $$;

-- Withdraws the events of p_before that are not among p_derived.
CREATE FUNCTION puller._withdraw_lead_events(p_before puller._lead_events[], p_derived puller._derived_event[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE puller._lead_events SET state = 'withdrawn', seen_behind = '{}'
    WHERE id = ANY (ARRAY(
        SELECT max(id) FROM (SELECT id, archive_id, slot FROM unnest(p_before)
                             UNION ALL SELECT NULL, archive_id, slot FROM unnest(p_derived)) before_and_now
        GROUP BY archive_id, slot HAVING bool_and(id IS NOT NULL)));
END $$;

-- A new event of a rule in force enters the log as it is inserted, unless it has to do with a retry.
-- An event that was derived before keeps its row, and so its position, even if its key or its fields
-- have changed. Returns how many events entered the log, by source.
CREATE FUNCTION puller._store_lead_events(p_derived puller._derived_event[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    in_force text[] := (SELECT rule_ids FROM puller._rule_sets WHERE state = 'in_force');
    positions regclass := pg_get_serial_sequence('puller._events', 'position');
    logged_at timestamptz;
    counts jsonb;
BEGIN
    IF EXISTS (SELECT FROM unnest(p_derived) WHERE rule_id = ANY (in_force)) THEN
        PERFORM puller._lock_for_writing();
    END IF;
    logged_at := clock_timestamp();
    WITH in_log_order AS MATERIALIZED (
        SELECT *, rule_id = ANY (in_force) AND NOT is_retry_copy AND (
            SELECT true FROM puller._lead_events WHERE slot = d.slot AND is_retry_copy LIMIT 1) IS NULL AS is_logged
        FROM unnest(p_derived) d
        ORDER BY occurred_at, execution_id, data -> 'order', array_position(in_force, rule_id)
    ), written AS (
        INSERT INTO puller._lead_events AS l (
            id, archive_id, execution_id, occurred_at, slot, is_retry_copy, in_failed_input, source, workflow_id,
            rule_id, type, key, seen_behind, systems, reference_keys, data, state, is_log_entry, position, recorded_at)
        OVERRIDING SYSTEM VALUE
        SELECT coalesce(id, nextval('puller._lead_events_id_seq')), archive_id, execution_id, occurred_at, slot,
               is_retry_copy, in_failed_input, source, workflow_id, rule_id, type, key, seen_behind, systems,
               reference_keys, data, CASE WHEN is_retry_copy THEN 'repeated' ELSE 'counted' END, is_logged,
               CASE WHEN is_logged THEN nextval(positions) END, CASE WHEN is_logged THEN logged_at END
        FROM in_log_order
        ON CONFLICT ON CONSTRAINT a_lead_event_is_derived_once DO UPDATE SET
            execution_id = excluded.execution_id, is_retry_copy = excluded.is_retry_copy,
            in_failed_input = excluded.in_failed_input, state = excluded.state, key = excluded.key,
            seen_behind = excluded.seen_behind, systems = excluded.systems,
            reference_keys = excluded.reference_keys, data = excluded.data, repeats = NULL
        WHERE l.state = 'withdrawn'
           OR (l.is_retry_copy, l.in_failed_input, l.key, l.seen_behind, l.systems, l.reference_keys, l.data)
           IS DISTINCT FROM (excluded.is_retry_copy, excluded.in_failed_input, excluded.key,
                             excluded.seen_behind, excluded.systems, excluded.reference_keys, excluded.data)
        RETURNING source, recorded_at
    )
    SELECT coalesce(jsonb_object_agg(source, count), '{}') INTO counts
    FROM (SELECT source, count(*) FROM written WHERE recorded_at = logged_at GROUP BY source) by_source;
    RETURN counts;
END $$;

-- p_read has, for each rule id, the archive ids of the executions that the rule has read. p_events are
-- now all the events that those rules make of those executions. Returns how many entered the log, by source.
CREATE FUNCTION puller._write_lead_events(p_read jsonb, p_events json) RETURNS jsonb LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    archive_ids bigint[] := ARRAY(SELECT DISTINCT id::bigint FROM jsonb_path_query(p_read, '$.*[*]') id);
    derived puller._derived_event[] := puller._parse_lead_events(p_events, puller._get_earlier_ends(archive_ids));
    before puller._lead_events[] := ARRAY(
        SELECT l FROM puller._lead_events l
        WHERE archive_id = ANY (archive_ids) AND p_read -> rule_id @> to_jsonb(archive_id) AND state <> 'withdrawn');
    counts jsonb := puller._store_lead_events(derived);
BEGIN
    IF before <> '{}' THEN
        PERFORM puller._withdraw_lead_events(before, derived);
    END IF;
    PERFORM puller._settle_retry_copies(slot, key) FROM (
        SELECT DISTINCT slot, coalesce(key, reference_keys[1]) AS key
        FROM (SELECT slot, key, reference_keys FROM unnest(before)
              UNION ALL SELECT slot, key, reference_keys FROM unnest(derived)) touched
        WHERE (SELECT true FROM puller._lead_events WHERE slot = touched.slot AND is_retry_copy LIMIT 1)) copied;
    RETURN counts;
END $$;
