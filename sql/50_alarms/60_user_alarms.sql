-- The [[alarm]] tables of the rules file. `rules try` runs the same query on events that are not
-- stored, so it stands here as text. p_alarms gives (alarm, as_of), and p_events gives
-- (lead_key, type, occurred_at, data).

CREATE FUNCTION puller._user_alarms_query(p_alarms text, p_events text) RETURNS text
LANGUAGE sql IMMUTABLE AS $function$ SELECT replace(replace($query$
    WITH alarms AS (
        SELECT as_of, a.* FROM (:alarms) given, jsonb_to_record(alarm) a (
            kind text, name text, after text, expect text[], within text, share text, among text[],
            by text, over text, seconds float8, at_least integer, below numeric, above numeric)
    )
    SELECT kind, name, name AS subject, since,
           format('%s: %s lead%s had "%s", and no "%s" within %s.', name, leads,
                  CASE WHEN leads > 1 THEN 's' END, after, array_to_string(expect, '" or "'), within) AS summary,
           'puller status names the leads. This clears when each has moved on, or dismiss it with puller ack.'
           AS next_step,
           array_to_string(keys[:50], ', ') || CASE WHEN leads > 50 THEN ' and more' ELSE '' END AS detail,
           newest, keys AS lead_keys
    FROM alarms, LATERAL (
        SELECT count(*) AS leads, min(at) + seconds * interval '1 s' AS since,
               array_agg(lead_key ORDER BY at DESC, lead_key) AS keys,
               (extract(epoch FROM max(at)) * 1000)::bigint AS newest
        FROM (
            SELECT lead_key, min(occurred_at) AS at FROM (:events) started
            WHERE type = after AND occurred_at > as_of - interval '7 days'
              AND occurred_at <= as_of - seconds * interval '1 s'
              AND (SELECT true FROM (:events) next
                   WHERE next.lead_key = started.lead_key AND next.type = ANY (expect)
                     AND next.occurred_at + interval '0' >= started.occurred_at LIMIT 1) IS NULL
            GROUP BY lead_key) stuck
    ) found WHERE kind = 'lead_stuck' AND leads > 0
    UNION ALL
    SELECT kind, name, concat_ws(' ', name, value), since,
           format('%s: %s of %s events%s were "%s" in the last %s, which is %s %s%%.', name, hits, total,
                  CASE WHEN by IS NOT NULL THEN coalesce(' with ' || by || ' "' || value || '"', ' without ' || by) END,
                  share, over, CASE WHEN is_low THEN 'below' ELSE 'above' END,
                  trim_scale(100 * CASE WHEN is_low THEN below ELSE above END)),
           'Look into why. This clears when the rate is back in range, or dismiss it with puller ack.',
           NULL, (extract(epoch FROM CASE WHEN is_low THEN last_miss ELSE last_hit END) * 1000)::bigint, '{}'
    FROM alarms, LATERAL (
        SELECT left(data -> 'fields' ->> by, 100) AS value, count(*) AS total, min(occurred_at) AS since,
               count(*) FILTER (WHERE type = share) AS hits,
               max(occurred_at) FILTER (WHERE type = share) AS last_hit,
               max(occurred_at) FILTER (WHERE type <> share) AS last_miss
        FROM (:events) e
        WHERE type = ANY (among) AND occurred_at > as_of - seconds * interval '1 s' AND occurred_at <= as_of
        GROUP BY 1
    ) rate, LATERAL (SELECT coalesce(hits < below * total, false) AS is_low) side
    WHERE kind = 'rate_out_of_range' AND total >= at_least AND (is_low OR hits > above * total)
$query$, ':alarms', p_alarms), ':events', p_events) $function$;

DO $$ BEGIN
    EXECUTE 'CREATE VIEW puller._user_alarms AS ' || puller._user_alarms_query(
        $q$SELECT jsonb_array_elements(alarms) AS alarm, caught_up_at AS as_of
           FROM puller._rule_sets WHERE state = 'in_force'$q$,
        $q$SELECT * FROM puller._timelines
           WHERE rule_set = (SELECT id FROM puller._rule_sets WHERE state = 'in_force')$q$);
END $$;

CREATE FUNCTION puller._preview_user_alarms(p_alarms jsonb, p_events jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    raised jsonb;
BEGIN
    -- The events are grouped by lead, so that one lead's are found without reading all.
    EXECUTE format('SELECT coalesce(jsonb_agg(a), ''[]'') FROM (%s) a', puller._user_alarms_query(
        $q$SELECT jsonb_array_elements($1) AS alarm,
                  (SELECT min(caught_up_at) FROM puller._sources WHERE removed_at IS NULL) AS as_of$q$,
        $q$SELECT lead_key, e.* FROM jsonb_object_keys($2) lead_key,
           jsonb_to_recordset($2 -> lead_key) e (type text, occurred_at timestamptz, data jsonb)$q$))
    INTO raised USING p_alarms, p_events;
    RETURN raised;
END $$;
