-- Sources: one for each n8n instance.

CREATE OR REPLACE FUNCTION puller._save_source(
    name text, address text, access_outline jsonb, expires_at text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM puller._lock();
    INSERT INTO puller._sources (source, url, outline, key_expires_at)
    VALUES (name, address, access_outline, expires_at::timestamptz)
    ON CONFLICT (source) DO UPDATE SET
        url = excluded.url, outline = excluded.outline, key_expires_at = excluded.key_expires_at,
        removed_at = NULL, refused_at = NULL, error = NULL;
END $$;

CREATE OR REPLACE FUNCTION puller._remove_source(name text) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    SELECT puller._drop_secret('source:' || name);
    UPDATE puller._sources SET removed_at = now(), outline = NULL WHERE source = name;
$$;

-- Those that failed last time come last, so that they delay no other.
CREATE OR REPLACE FUNCTION puller._source_names() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(source ORDER BY error IS NOT NULL, source), '[]')
    FROM puller._sources WHERE removed_at IS NULL
$$;

CREATE OR REPLACE FUNCTION puller._outline(src text) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT outline FROM puller._sources WHERE source = src
$$;

-- An execution's page in n8n's editor.
CREATE OR REPLACE FUNCTION puller._link(url text, workflow_id text, execution_id bigint)
RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT url || '/workflow/' || workflow_id || '/executions/' || execution_id::text
$$;
