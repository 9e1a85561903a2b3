-- Lead rules: which are in force, the paths that they read, and the events that they make.

-- A rule reaches a workflow by its id, or by any name that it has had.
CREATE OR REPLACE FUNCTION puller._reaches(rule jsonb, w puller._workflows) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT rule ->> 'workflow' = ANY (w.names || w.workflow_id)
       AND coalesce(rule ->> 'source', w.source) = w.source
$$;

CREATE OR REPLACE FUNCTION puller._rules_for(src text, workflows jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(workflow_id, rules), '{}') FROM (
        SELECT workflow_id, jsonb_agg(definition ORDER BY ordinal) AS rules
        FROM puller._rules r, puller._workflows w
        WHERE r.active AND w.source = src AND workflows ? workflow_id
          AND puller._reaches(definition, w)
        GROUP BY workflow_id
    ) reached
$$;

-- Put these rules in force, and no others. Their workflows are marked for derivation.
CREATE OR REPLACE FUNCTION puller._apply_rules(rules jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    ids text[] := ARRAY(SELECT rule ->> 'id' FROM jsonb_array_elements(rules) rule);
    added text[];
    retired text[];
BEGIN
    PERFORM puller._lock();
    added := ARRAY(SELECT unnest(ids) EXCEPT SELECT rule_id FROM puller._rules WHERE active);
    retired := ARRAY(SELECT rule_id FROM puller._rules WHERE active EXCEPT SELECT unnest(ids));

    UPDATE puller._rules SET active = false WHERE rule_id = ANY (retired);
    INSERT INTO puller._rules AS r (rule_id, name, ordinal, active, definition)
    SELECT rule ->> 'id', rule ->> 'name', ordinal, true, rule
    FROM jsonb_array_elements(rules) WITH ORDINALITY given (rule, ordinal)
    ON CONFLICT (rule_id) DO UPDATE SET
        name = excluded.name, ordinal = excluded.ordinal, active = true,
        definition = excluded.definition;

    INSERT INTO puller._events (type, occurred_at, data)
    SELECT CASE WHEN active THEN 'rule.applied' ELSE 'rule.retired' END, now(),
           jsonb_build_object('rule', rule_id, 'name', name)
    FROM puller._rules WHERE rule_id = ANY (added || retired) ORDER BY active, ordinal;

    UPDATE puller._workflows w SET derive_at = '-infinity', derive_id = 0
    WHERE EXISTS (SELECT FROM puller._rules
                  WHERE rule_id = ANY (added) AND puller._reaches(definition, w));
    RETURN jsonb_build_object('added', added, 'retired', retired);
END $$;

-- The next few megabytes of the archive that the rules have yet to see, or null.
-- It moves the cursor, so derive from them in the same transaction.
CREATE OR REPLACE FUNCTION puller._take_underived(src text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    w puller._workflows;
    taken json;
BEGIN
    PERFORM puller._lock();
    SELECT * INTO w FROM puller._workflows WHERE source = src AND derive_at IS NOT NULL LIMIT 1;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    SELECT json_agg(payload), max(ran_at),
           (array_agg(execution_id ORDER BY ran_at DESC, execution_id DESC))[1]
    INTO taken, w.derive_at, w.derive_id
    FROM (
        SELECT *, sum(bytes) OVER (ORDER BY ran_at, execution_id) - bytes AS before FROM (
            SELECT execution_id, ran_at, bytes, payload FROM puller._executions
            WHERE (source, workflow_id) = (src, w.workflow_id) AND missing IS NULL
              AND ran_at >= w.derive_at AND (ran_at, execution_id) > (w.derive_at, w.derive_id)
            ORDER BY ran_at, execution_id LIMIT 250) next
    ) page WHERE before = 0 OR before + bytes < 8e6;
    UPDATE puller._workflows SET derive_at = w.derive_at, derive_id = w.derive_id
    WHERE (source, workflow_id) = (src, w.workflow_id);
    RETURN coalesce(taken, '[]');
END $$;

CREATE OR REPLACE FUNCTION puller._query_or_error(item jsonb, path jsonpath) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN jsonb_path_query_array(item, path);
EXCEPTION WHEN OTHERS THEN
    RETURN to_jsonb(SQLERRM);
END $$;

-- Each question is [index into items, index into paths]. Each answer is an array of what the path
-- selects, or the text of its error. Catching errors is slow, so it waits for the first one.
CREATE OR REPLACE FUNCTION puller._query(items jsonb, paths jsonb, questions jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    compiled jsonpath[] := ARRAY(SELECT jsonb_array_elements_text(paths)::jsonpath);
BEGIN
    RETURN to_jsonb(ARRAY(
        SELECT jsonb_path_query_array(items -> q[0]::integer, compiled[q[1]::integer + 1])
        FROM jsonb_array_elements(questions) q));
EXCEPTION WHEN OTHERS THEN
    RETURN to_jsonb(ARRAY(
        SELECT puller._query_or_error(items -> q[0]::integer, compiled[q[1]::integer + 1])
        FROM jsonb_array_elements(questions) q));
END $$;

-- `key` names a rule, a node run and an item, but no execution, because a retry repeats the node
-- runs of what it retries. An execution's own event counts once for that execution. A copy counts
-- only while there is no other, and the first execution to bring its own adopts that copy. The
-- count is thus the same in any order of arrival, and when part of a retry chain is never seen.
CREATE OR REPLACE FUNCTION puller._append_lead_events(src text, events jsonb, troubles jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    offered puller._events[] := ARRAY(
        SELECT e FROM jsonb_populate_recordset(NULL::puller._events, events) e);
    appended bigint;
BEGIN
    PERFORM puller._lock();
    INSERT INTO puller._adoptions AS a (source, key, owner, execution_id)
    SELECT DISTINCT ON (o.key) src, o.key, o.owner, o.execution_id FROM unnest(offered) o
    WHERE (SELECT o.owner <> 0 OR o.execution_id < e.execution_id FROM puller._events e
           WHERE (e.source, e.key, e.owner) = (src, o.key, 0))
    ORDER BY o.key, o.owner = 0, o.execution_id
    ON CONFLICT (source, key) DO UPDATE SET owner = excluded.owner, execution_id = excluded.execution_id
    WHERE a.owner = 0 AND (excluded.owner <> 0 OR excluded.execution_id < a.execution_id);

    INSERT INTO puller._events
        (source, key, owner, type, workflow_id, execution_id, lead_key, rule_id, occurred_at, data)
    SELECT src, key, owner, type, workflow_id, execution_id, lead_key, rule_id, occurred_at, data
    FROM (SELECT *, max(owner) OVER (PARTITION BY key) <> 0 AS has_owner
          FROM unnest(offered) WITH ORDINALITY) o
    WHERE CASE
        WHEN owner <> 0 THEN owner IS DISTINCT FROM (
            SELECT a.owner FROM puller._adoptions a WHERE (a.source, a.key) = (src, o.key))
        ELSE NOT has_owner AND (
            SELECT true FROM puller._events e WHERE (e.source, e.key) = (src, o.key) LIMIT 1) IS NULL
    END
    ORDER BY ordinality
    ON CONFLICT ON CONSTRAINT an_event_is_written_once DO NOTHING;
    GET DIAGNOSTICS appended = ROW_COUNT;

    INSERT INTO puller._incidents (source, execution_id, kind, workflow_id, subject, occurred_at, detail)
    SELECT src, execution_id, 'rule_broken', workflow_id, rule_id || ' ' || kind, occurred_at, detail
    FROM jsonb_to_recordset(troubles) t (
        rule_id text, kind text, workflow_id text, execution_id bigint, occurred_at timestamptz,
        detail text)
    ON CONFLICT DO NOTHING;
    RETURN to_jsonb(appended);
END $$;
