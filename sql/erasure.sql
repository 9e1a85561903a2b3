-- Erasing a person. The core decides what to blank (core/erase.py), and these functions write it.

-- The last step of each key's path, and its normaliser. Retired rules count, as their events do.
CREATE OR REPLACE FUNCTION puller._key_fields() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(lower(coalesce(step[1], step[2])), key -> 'as'
                                     ORDER BY active, rule_id), '{}')
    FROM puller._rules, jsonb_array_elements(definition -> 'key') key,
         regexp_match(key ->> 'path', '\.(?:"([^"]+)"|([^]["().?@ ]+))(?:\[[^]]*\])*$') step
    WHERE step IS NOT NULL
$$;

-- Takes the write lock, so that no erasure can come between this and the write that follows.
CREATE OR REPLACE FUNCTION puller._tombstones() RETURNS jsonb LANGUAGE sql AS $$
    SELECT puller._lock();
    SELECT jsonb_build_object('salt', salt, 'key_fields', puller._key_fields(), 'fingerprints', (
        SELECT coalesce(jsonb_object_agg(fingerprint, words), '{}') FROM puller._forgotten))
    FROM puller._install;
$$;

CREATE OR REPLACE FUNCTION puller._erase_execution(
    src text, id bigint, workflow text, started text, new_payload text, message text
) RETURNS void LANGUAGE sql AS $$
    UPDATE puller._executions SET payload = new_payload::json, error_message = message
    WHERE (source, execution_id, workflow_id) = (src, id, workflow)
      AND started_at IS NOT DISTINCT FROM started::timestamptz;
    UPDATE puller._incidents SET detail = coalesce(left(message, 500), detail)
    WHERE (source, execution_id, kind, workflow_id) = (src, id, 'execution_failed', workflow);
$$;

-- `events` and `definitions` are those of others that quoted the person, as they now should be.
-- The audit event comes first: it is what lets this transaction change the log.
CREATE OR REPLACE FUNCTION puller._forget(
    keys jsonb, fingerprints jsonb, events jsonb, definitions jsonb, audit jsonb
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO puller._events (type, occurred_at, data) VALUES ('lead.forgotten', now(), audit);
    INSERT INTO puller._forgotten SELECT key, value::integer FROM jsonb_each(fingerprints)
    ON CONFLICT DO NOTHING;

    WITH erased AS (
        DELETE FROM puller._events
        WHERE lead_key = ANY (ARRAY(SELECT jsonb_array_elements_text(keys))) RETURNING source, key
    )
    DELETE FROM puller._adoptions WHERE (source, key) IN (TABLE erased);
    UPDATE puller._events e SET data = new.value
    FROM jsonb_each(events) new WHERE e.position = new.key::bigint;
    UPDATE puller._definitions d SET definition = new.value
    FROM jsonb_each(definitions) new WHERE d.digest = new.key::uuid;
$$;
