-- Opening and closing incidents: the alarms that are about the past.

CREATE OR REPLACE FUNCTION puller._recount() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    g record;
BEGIN
    FOR g IN SELECT DISTINCT source, kind, workflow_id, subject FROM changed LOOP
        DELETE FROM puller._incident_totals
        WHERE (source, kind, workflow_id, subject) = (g.source, g.kind, g.workflow_id, g.subject);
        WITH members AS NOT MATERIALIZED (
            SELECT * FROM puller._incidents WHERE open
            AND (source, kind, workflow_id, subject) = (g.source, g.kind, g.workflow_id, g.subject)
        ), latest AS (SELECT * FROM members ORDER BY occurred_at DESC, execution_id DESC LIMIT 10)
        INSERT INTO puller._incident_totals
        SELECT g.source, g.kind, g.workflow_id, g.subject, count(*), min(occurred_at),
               ARRAY(SELECT execution_id FROM latest), (SELECT detail FROM latest LIMIT 1)
        FROM members HAVING count(*) > 0;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER totals_follow_inserts AFTER INSERT ON puller._incidents
    REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION puller._recount();
CREATE OR REPLACE TRIGGER totals_follow_updates AFTER UPDATE ON puller._incidents
    REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION puller._recount();

-- An execution, what it retries, and all that retry those, as far as the archive links them.
CREATE OR REPLACE FUNCTION puller._retry_family(src text, member bigint, workflow text)
RETURNS bigint[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family (id) AS (
        SELECT member
        UNION
        SELECT relative FROM family, LATERAL (
            SELECT retry_of, workflow_id FROM puller._executions
            WHERE source = src AND execution_id = id AND retry_of IS NOT NULL
            UNION ALL
            SELECT execution_id, workflow_id FROM puller._executions
            WHERE source = src AND retry_of = id
            OFFSET 0
        ) relatives (relative, workflow_id) WHERE workflow_id = workflow
    )
    SELECT array_agg(id) FROM family
$$;

-- A retry of this execution, or of one in its family, has succeeded.
CREATE OR REPLACE FUNCTION puller._close_failures(src text, member bigint, workflow text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    family bigint[] := puller._retry_family(src, member, workflow);
BEGIN
    UPDATE puller._incidents SET open = false
    WHERE source = src AND execution_id = ANY (family) AND kind = 'execution_failed'
      AND workflow_id = workflow AND open;
END $$;

-- `written` went into the archive, and of those `ended` are in the log for the first time.
CREATE OR REPLACE FUNCTION puller._note_incidents(src text, written puller._record[], ended bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM unnest(written));
BEGIN
    UPDATE puller._incidents SET open = false
    WHERE source = src AND execution_id = ANY (ids) AND kind = 'payload_missing' AND open;

    INSERT INTO puller._incidents (source, execution_id, kind, workflow_id, subject, occurred_at, detail)
    SELECT src, id, 'execution_failed', workflow_id, coalesce(left(error_node, 200), ''),
           coalesce(stopped_at, started_at, now()), left(coalesce(error_message, status), 500)
    FROM unnest(written)
    WHERE id = ANY (ended) AND status IN ('error', 'crashed') AND mode IS DISTINCT FROM 'manual'
    UNION ALL
    SELECT src, id, 'payload_missing', workflow_id, missing, clock_timestamp(), NULL
    FROM unnest(written) WHERE missing IS NOT NULL
    ON CONFLICT ON CONSTRAINT _incidents_pkey
    DO UPDATE SET open = true, occurred_at = excluded.occurred_at, detail = excluded.detail;

    PERFORM puller._close_failures(src, r.id, r.workflow_id)
    FROM (SELECT *, puller._retry_family(src, id, workflow_id) AS family FROM unnest(written)
          WHERE retry_of IS NOT NULL OR status IN ('error', 'crashed') OFFSET 0) r
    WHERE r.retried OR cardinality(family) > 1 AND EXISTS (
        SELECT FROM puller._executions e
        WHERE e.source = src AND e.execution_id = ANY (family) AND e.workflow_id = r.workflow_id
          AND e.status = 'success' AND e.retry_of IS NOT NULL AND e.stopped_at >= r.started_at);
END $$;

-- Most holes are unsaved executions. But if n8n has pruned the newest that we hold while we were
-- away, its pruning has overtaken us, and the lowest new hole is what it took.
CREATE OR REPLACE FUNCTION puller._note_outage_loss(src text, pull bigint) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO puller._incidents (source, execution_id, kind, subject, detail)
    SELECT src, first_id, 'executions_lost', 'outage', format('ids %s to %s', first_id, last_id)
    FROM puller._holes h JOIN puller._sources s USING (source)
    WHERE source = src AND h.listed AND NOT h.probed AND h.noticed_at > s.listed_at
      AND s.listed_at < (SELECT started_at FROM puller._pulls WHERE id = pull) - interval '1 hour'
    ORDER BY first_id LIMIT 1
    ON CONFLICT DO NOTHING
$$;
