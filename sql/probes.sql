-- Which ids to ask n8n for one by one: those in holes, and open ones that no listing showed.
-- `pull` is the first tick of the pull. What was looked at since then is not asked for again.

CREATE OR REPLACE FUNCTION puller._holes_to_probe(src text, pull bigint, most bigint)
RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_array(first_id, last_id)), '[]') FROM (
        SELECT first_id, last_id FROM puller._holes
        WHERE source = src AND probe_at <= now() AND listed
          AND (NOT probed OR probe_at < (SELECT started_at FROM puller._pulls WHERE id = pull))
        ORDER BY probed, last_id DESC LIMIT most
    ) due
$$;

-- The ids from lowest to highest were asked for, and those still in a hole are absent. Such ids
-- are asked for at each tick until they are 15 minutes old, unless the hole is barren: too wide
-- for the budget, and with nothing at its top. The rest of a barren hole gets one more budget for
-- each sweep. If it begins at id 1, it is what n8n had pruned, and not worth listing down to.
CREATE OR REPLACE FUNCTION puller._probed(
    src text, lowest bigint, highest bigint, barren boolean, rest_later boolean
) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    WITH cut AS (
        DELETE FROM puller._holes WHERE source = src AND last_id BETWEEN lowest AND highest
        RETURNING *, recent AND NOT (barren AND first_id = 1) AS still_recent
    )
    INSERT INTO puller._holes (source, first_id, last_id, listed, probed, recent, noticed_at, probe_at)
    SELECT src, greatest(first_id, lowest), last_id, listed, true, still_recent, noticed_at,
           CASE WHEN recent AND NOT barren THEN clock_timestamp() END
    FROM cut
    UNION ALL
    SELECT src, first_id, lowest - 1, listed, probed, still_recent, noticed_at,
           CASE WHEN rest_later THEN clock_timestamp() + puller._setting('sweep_every')::interval
                ELSE probe_at END
    FROM cut WHERE first_id < lowest;
$$;

-- Due are those that ran when last seen, and waits that are over. A wait can also end early, by
-- a webhook or a cancel, so `spare` of the others take their turn.
CREATE OR REPLACE FUNCTION puller._open_to_recheck(src text, pull bigint, most bigint, spare bigint)
RETURNS jsonb LANGUAGE sql STABLE AS $$
    WITH unseen AS (
        SELECT execution_id, checked_at, coalesce(wait_till <= now(), true) AS due
        FROM puller._queue
        WHERE source = src AND phase <> 'ended'
          AND checked_at < (SELECT started_at FROM puller._pulls WHERE id = pull)
    )
    SELECT coalesce(jsonb_agg(execution_id), '[]') FROM (
        (SELECT execution_id FROM unseen WHERE due ORDER BY checked_at, execution_id LIMIT most)
        UNION ALL
        (SELECT execution_id FROM unseen WHERE NOT due ORDER BY checked_at, execution_id LIMIT spare)
        LIMIT most
    ) chosen
$$;

-- Sends open ids that gave no answer to the back of the line.
CREATE OR REPLACE FUNCTION puller._rechecked(src text, ids jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._queue SET checked_at = clock_timestamp()
    WHERE source = src AND execution_id = ANY (ARRAY(SELECT jsonb_array_elements(ids)::bigint));
$$;
