-- Leads follow their events. core/derive/links.py decides which identifiers are one lead.

CREATE FUNCTION puller._mark_stale(p_rule_ids text[], p_identifiers text[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO puller._stale_identifiers (rule_set, identifier)
    SELECT id, unnest(p_identifiers) FROM puller._rule_sets
    WHERE state <> 'retired' AND rule_ids && p_rule_ids
$$;

CREATE FUNCTION puller._follow_lead_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM puller._mark_stale(array_agg(DISTINCT rule_id), array_agg(DISTINCT identifier))
        FROM (SELECT rule_id, key, seen_behind
              FROM (SELECT * FROM before UNION ALL SELECT * FROM after) versions
              WHERE state = 'counted' GROUP BY id, rule_id, key, seen_behind, data
              HAVING count(*) = 1) changed,
             unnest(key || seen_behind) identifier;
    ELSE
        PERFORM puller._mark_stale(array_agg(DISTINCT rule_id), array_agg(DISTINCT identifier))
        FROM changed, unnest(key || seen_behind) identifier WHERE state = 'counted';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER leads_follow_inserts AFTER INSERT ON puller._lead_events
    REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION puller._follow_lead_events();
CREATE TRIGGER leads_follow_updates AFTER UPDATE ON puller._lead_events
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION puller._follow_lead_events();
CREATE TRIGGER leads_follow_deletes AFTER DELETE ON puller._lead_events
    REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION puller._follow_lead_events();

-- Takes some stale identifiers off the list. Returns them, and all that were ever seen behind them,
-- each with the keys that it was seen behind and the leads that those have now.
CREATE FUNCTION puller._take_stale_identifiers(p_rule_set bigint) RETURNS json LANGUAGE plpgsql
SET enable_seqscan = off SET enable_mergejoin = off SET enable_hashjoin = off SET jit = off AS $$
DECLARE
    rules text[] := (SELECT rule_ids FROM puller._rule_sets WHERE id = p_rule_set AND state <> 'retired');
    stale text[];
BEGIN
    -- Each rule may have listed the same identifier. One computation settles all those entries.
    stale := ARRAY(SELECT DISTINCT identifier FROM (
        SELECT identifier FROM puller._stale_identifiers WHERE rule_set = p_rule_set
        ORDER BY id LIMIT 2000) oldest);
    DELETE FROM puller._stale_identifiers WHERE ctid = ANY (ARRAY(
        SELECT entry FROM unnest(stale) taken, LATERAL (
            SELECT ctid AS entry, rule_set FROM puller._stale_identifiers
            WHERE identifier = taken OFFSET 0) entries
        WHERE rule_set = p_rule_set));

    RETURN (
        WITH RECURSIVE affected (identifier) AS (
            SELECT unnest(stale)
            UNION
            SELECT follower FROM affected a, LATERAL (
                SELECT unnest(seen_behind) FROM puller._lead_events
                WHERE key = a.identifier AND state = 'counted' AND rule_id = ANY (rules)
                UNION ALL   -- an id that is spelled like it
                SELECT identifier FROM puller._identifiers
                WHERE identifier = 'id' || substr(a.identifier, strpos(a.identifier, ':'))
                  AND rule_set = p_rule_set
            ) followers (follower)
        )
        SELECT coalesce(json_agg(json_build_object(
            'identifier', identifier,
            'has_events', (SELECT true FROM puller._lead_events
                           WHERE key = identifier AND state = 'counted' AND rule_id = ANY (rules)
                           LIMIT 1) IS NOT NULL,
            'namesake', CASE WHEN identifier LIKE 'id:%' THEN (
                SELECT json_build_array(key, (SELECT lead_key FROM puller._identifiers i
                                              WHERE i.identifier = key AND rule_set = p_rule_set))
                FROM puller._lead_events
                WHERE key IN ('email' || substr(identifier, 3), 'phone' || substr(identifier, 3))
                  AND state = 'counted' AND rule_id = ANY (rules) LIMIT 1) END,
            'shared_with_erased', (SELECT true FROM puller._shared_with_erased s
                                   WHERE s.identifier = a.identifier) IS NOT NULL,
            'behind', (
                SELECT coalesce(json_object_agg(key, (
                           SELECT lead_key FROM puller._identifiers i
                           WHERE i.identifier = key AND rule_set = p_rule_set)), '{}')
                FROM (SELECT DISTINCT key FROM puller._lead_events
                      WHERE seen_behind @> ARRAY[identifier] AND seen_behind <> '{}'
                        AND state = 'counted' AND rule_id = ANY (rules)) keys)
        )), '[]') FROM affected a);
END $$;

-- `item` names the event's item within its workflow, as core/n8n/item_lines.py does.
CREATE VIEW puller._lead_events_with_items AS
SELECT *, concat_ws(' ', (extract(epoch FROM occurred_at) * 1000)::bigint, data -> 'order') AS item
FROM puller._lead_events;

-- The events that count, with their lead and their place in its timeline, for every set of rules.
CREATE VIEW puller._timelines AS
SELECT i.rule_set, i.lead_key, l.*,
       ARRAY[(extract(epoch FROM l.occurred_at) * 1000)::bigint, l.execution_id,
             (l.data #> '{order,0}')::bigint, (l.data #> '{order,1}')::bigint,
             (l.data #> '{order,2}')::bigint, array_position(s.rule_ids, l.rule_id)] AS timeline_order
FROM puller._lead_events_with_items l
JOIN puller._identifiers i ON i.identifier = l.key
JOIN puller._rule_sets s ON s.id = i.rule_set
WHERE l.state = 'counted' AND l.rule_id = ANY (s.rule_ids);

-- p_links has the new state of each affected identifier. One with no lead that is not shared has
-- gone. The leads that gain, lose or keep one are computed again from the set of their events, so
-- the order of arrival has nothing to change.
CREATE FUNCTION puller._write_leads(p_rule_set bigint, p_links json) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_mergejoin = off SET enable_hashjoin = off SET jit = off AS $$
DECLARE
    links puller._identifiers[] := ARRAY(
        SELECT l FROM json_populate_recordset(NULL::puller._identifiers, p_links) l);
    keys text[] := ARRAY(
        SELECT lead_key FROM unnest(links) WHERE lead_key IS NOT NULL
        UNION SELECT lead_key FROM puller._identifiers
        WHERE identifier = ANY (ARRAY(SELECT identifier FROM unnest(links))) AND rule_set = p_rule_set
          AND lead_key IS NOT NULL);
    remaining text[];
BEGIN
    DELETE FROM puller._identifiers WHERE rule_set = p_rule_set AND identifier = ANY (ARRAY(
        SELECT identifier FROM unnest(links) WHERE lead_key IS NULL AND NOT is_shared));
    INSERT INTO puller._identifiers AS i (rule_set, identifier, is_shared, lead_key)
    SELECT p_rule_set, identifier, is_shared, lead_key FROM unnest(links)
    WHERE lead_key IS NOT NULL OR is_shared
    ON CONFLICT (identifier, rule_set) DO UPDATE
    SET is_shared = excluded.is_shared, lead_key = excluded.lead_key
    WHERE (i.is_shared, i.lead_key) IS DISTINCT FROM (excluded.is_shared, excluded.lead_key);

    WITH events AS MATERIALIZED (
        SELECT t.* FROM unnest(keys) wanted, LATERAL (
            SELECT lead_key, occurred_at, data, timeline_order, source FROM puller._timelines
            WHERE lead_key = wanted AND rule_set = p_rule_set OFFSET 0) t
    ), computed AS MATERIALIZED (
        SELECT lead_key, min(occurred_at) AS first_seen_at, max(occurred_at) AS last_event_at,
               coalesce((array_agg(left(data ->> 'status', 200) ORDER BY timeline_order DESC, source DESC)
                         FILTER (WHERE data ? 'status'))[1], 'new') AS status,
               coalesce(jsonb_object_agg(field.key, field.value ORDER BY timeline_order, source)
                        FILTER (WHERE field.key IS NOT NULL), '{}') AS fields
        FROM events LEFT JOIN jsonb_each(data -> 'fields') field ON true GROUP BY lead_key
    ), written AS (
        INSERT INTO puller._leads AS l (rule_set, lead_key, status, fields, first_seen_at, last_event_at)
        SELECT p_rule_set, lead_key, status, fields, first_seen_at, last_event_at FROM computed
        ON CONFLICT (lead_key, rule_set) DO UPDATE SET
            status = excluded.status, fields = excluded.fields,
            first_seen_at = excluded.first_seen_at, last_event_at = excluded.last_event_at
        WHERE (l.status, l.fields, l.first_seen_at, l.last_event_at)
           <> (excluded.status, excluded.fields, excluded.first_seen_at, excluded.last_event_at)
    )
    SELECT array_agg(lead_key) INTO remaining FROM computed;
    DELETE FROM puller._leads WHERE rule_set = p_rule_set
      AND lead_key = ANY (ARRAY(SELECT unnest(keys) EXCEPT SELECT unnest(remaining)));
END $$;
