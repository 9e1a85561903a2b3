-- Node runs and AI calls. core/derive/node_runs.py reads them from payloads.

-- The id of each [source, workflow id, name, type], in their order.
CREATE FUNCTION puller._register_nodes(p_nodes jsonb) RETURNS jsonb LANGUAGE sql AS $$
    INSERT INTO puller._nodes (source, workflow_id, name, type)
    SELECT DISTINCT n ->> 0, n ->> 1, n ->> 2, n ->> 3 FROM jsonb_array_elements(p_nodes) n
    WHERE NOT EXISTS (SELECT FROM puller._nodes
                      WHERE (source, workflow_id, name, type) = (n ->> 0, n ->> 1, n ->> 2, n ->> 3));
    SELECT to_jsonb(ARRAY(
        SELECT (SELECT min(id) FROM puller._nodes
                WHERE (source, workflow_id, name, type) = (n ->> 0, n ->> 1, n ->> 2, n ->> 3))
        FROM jsonb_array_elements(p_nodes) WITH ORDINALITY nodes (n, place) ORDER BY place));
$$;

-- The number of leading runs that a retry has copied from an archived execution. Copies keep their old
-- start times. A run counts in the earliest archived execution that has it, so it counts once in any
-- order of arrival, even if the execution that made it was never seen.
CREATE FUNCTION puller._count_repeated_runs(p_id bigint) RETURNS integer
LANGUAGE sql STABLE AS $$
    SELECT coalesce(max(place), 0)::integer
    FROM puller._executions retry JOIN puller._node_runs own ON own.archive_id = retry.id,
         unnest(own.starts_ms) WITH ORDINALITY run (start_ms, place)
    WHERE retry.id = p_id AND start_ms = ANY (ARRAY(
        -- OFFSET 0: look up the few that begin alike, and do not read the whole workflow.
        SELECT unnest(theirs.starts_ms)
        FROM (SELECT archive_id, starts_ms FROM puller._node_runs WHERE starts_ms[1] = (
                  SELECT starts_ms[1] FROM puller._node_runs WHERE archive_id = p_id) OFFSET 0) theirs,
             LATERAL (SELECT id, source, workflow_id, execution_id FROM puller._executions
                      WHERE id = theirs.archive_id OFFSET 0) e
        WHERE (e.source, e.workflow_id) = (retry.source, retry.workflow_id)
          AND (e.execution_id < retry.execution_id AND retry.retry_of IS NOT NULL
               OR e.execution_id = retry.execution_id AND e.id < retry.id)))
$$;

-- The retries among p_ids, and the other retries that begin with the same node run as one of p_given, or
-- as a stored row that p_given replaces. An execution that a restored n8n has ended again counts as a retry.
CREATE FUNCTION puller._find_retries(p_ids bigint[], p_given puller._node_runs[], p_replaced bigint[])
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    first_starts bigint[] := ARRAY(
        SELECT starts_ms[1] FROM unnest(p_given)
        UNION SELECT starts_ms[1] FROM puller._node_runs WHERE archive_id = ANY (p_replaced));
    candidates bigint[] := p_ids || ARRAY(SELECT archive_id FROM puller._node_runs WHERE starts_ms[1] = ANY (first_starts));
BEGIN
    RETURN ARRAY(
        SELECT id FROM puller._executions e WHERE id = ANY (candidates) AND (retry_of IS NOT NULL OR (
            SELECT true FROM puller._with_execution_id(e.source, e.execution_id) WHERE id < e.id LIMIT 1)));
END $$;

-- A stored row follows its execution. Its runs change only if it is among p_replaced.
CREATE FUNCTION puller._store_node_runs(p_given puller._node_runs[], p_replaced bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO puller._node_runs (archive_id, hour, duration_ms, status, callers, definition, is_test, node_ids,
                                   numbers, starts_ms, durations_ms, item_counts, statuses, output_counts)
    SELECT archive_id, date_bin('1 hour', coalesce(started_at, stopped_at, 'epoch'), 'epoch'),
           extract(epoch FROM stopped_at - started_at) * 1000, CASE phase WHEN 'ended' THEN e.status END,
           e.callers, e.definition, is_from_test OR coalesce(mode IN ('manual', 'evaluation'), false),
           node_ids, numbers, starts_ms, durations_ms, item_counts, statuses, output_counts
    -- OFFSET 0: one lookup for each row, and no join with the whole archive.
    FROM unnest(p_given), LATERAL (SELECT * FROM puller._executions WHERE id = archive_id OFFSET 0) e
    ON CONFLICT (archive_id) DO UPDATE
    SET (hour, duration_ms, status, callers, definition, is_test)
        = (excluded.hour, excluded.duration_ms, excluded.status, excluded.callers, excluded.definition, excluded.is_test);
    IF p_replaced <> '{}' THEN
        UPDATE puller._node_runs r
        SET (node_ids, numbers, starts_ms, durations_ms, item_counts, statuses, output_counts)
            = (g.node_ids, g.numbers, g.starts_ms, g.durations_ms, g.item_counts, g.statuses, g.output_counts)
        FROM unnest(p_given) g WHERE r.archive_id = ANY (p_replaced) AND r.archive_id = g.archive_id;
    END IF;
END $$;

CREATE FUNCTION puller._list_node_failures(p_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM puller._node_failures WHERE archive_id = ANY (p_ids);
    INSERT INTO puller._node_failures (archive_id, started_at, node_id, place, run)
    SELECT archive_id, timestamptz 'epoch' + start_ms * interval '1 ms', node_id, place, coalesce(number, 0)
    FROM puller._node_runs,
         unnest(node_ids, numbers, starts_ms, statuses) WITH ORDINALITY run (node_id, number, start_ms, status, place)
    WHERE archive_id = ANY (p_ids) AND statuses IS NOT NULL
      AND place > repeated AND run.status IN ('error', 'crashed');
END $$;

-- p_calls take the place of the calls of p_replaced. The other calls of p_ids follow their node runs.
CREATE FUNCTION puller._store_ai_calls(p_ids bigint[], p_replaced bigint[], p_calls json)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM puller._ai_calls WHERE archive_id = ANY (p_replaced);
    UPDATE puller._ai_calls c SET (callers, is_repeated) = (
        SELECT callers, place <= repeated FROM puller._node_runs WHERE archive_id = c.archive_id)
    WHERE archive_id = ANY (p_ids) AND (callers, is_repeated) <> (
        SELECT callers, place <= repeated FROM puller._node_runs WHERE archive_id = c.archive_id);

    INSERT INTO puller._ai_models (provider, model, listed_as)
    SELECT provider, model, puller._find_listed_model(provider, model) FROM (
        SELECT DISTINCT provider, model FROM json_to_recordset(p_calls) c (provider text, model text)) called
    WHERE NOT EXISTS (SELECT FROM puller._ai_models m WHERE (m.provider, m.model) = (called.provider, called.model));
    INSERT INTO puller._ai_calls (archive_id, place, part, node_id, model_id, started_at, input_tokens, output_tokens,
                                  prompt_tokens, estimated, incomplete, items, callers, is_repeated)
    SELECT archive_id, place, part, node_id,
           (SELECT min(id) FROM puller._ai_models m WHERE (m.provider, m.model) = (c.provider, c.model)),
           started_at, input_tokens, output_tokens, prompt_tokens, estimated, incomplete, items, callers, place <= repeated
    FROM json_to_recordset(p_calls) c (
        archive_id bigint, place integer, part integer, node_id integer, provider text, model text,
        started_at timestamptz, input_tokens bigint, output_tokens bigint, prompt_tokens bigint,
        estimated boolean, incomplete boolean, items text[]),
        -- OFFSET 0: one lookup for each call, and no join with the whole table.
        LATERAL (SELECT callers, repeated FROM puller._node_runs WHERE archive_id = c.archive_id OFFSET 0) runs;
END $$;

-- p_runs has a row for each of p_ids. An execution that comes without runs keeps the runs and the calls
-- that it has, because its payload may have expired.
CREATE FUNCTION puller._write_node_runs(p_ids bigint[], p_runs json, p_calls json) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    given puller._node_runs[] := ARRAY(
        SELECT r FROM json_populate_recordset(NULL::puller._node_runs, p_runs) r);
    replaced bigint[] := ARRAY(
        SELECT archive_id FROM puller._node_runs
        WHERE archive_id = ANY (ARRAY(SELECT archive_id FROM unnest(given) WHERE node_ids <> '{}')));
    retries bigint[] := puller._find_retries(p_ids, given, replaced);
BEGIN
    PERFORM puller._store_node_runs(given, replaced);
    IF retries <> '{}' THEN
        UPDATE puller._node_runs SET repeated = puller._count_repeated_runs(archive_id) WHERE archive_id = ANY (retries);
    END IF;
    PERFORM puller._list_node_failures(p_ids || retries);
    PERFORM puller._store_ai_calls(p_ids || retries, replaced, p_calls);
END $$;
