-- Incidents: things that went wrong with one execution. The open ones of a group are one alarm.
-- A restored n8n issues ids again, so an incident about an archived execution has its archive_id.

-- Errors that differ only in addresses, ids, numbers and quoted values are of one kind. An HTTP
-- status does tell two kinds apart.
CREATE FUNCTION puller._error_kind(p_message text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT left(md5(regexp_replace(
        regexp_replace(lower(left(coalesce(p_message, ''), 500)),
                       '"[^"]*"|''[^'']*''|\[[^]]*\]|\S*[@/]\S*', ' ', 'g'),
        '(\m[45][0-2][0-9]\M(?![.-][0-9]))|[[:alnum:]]*[0-9][[:alnum:]]*|[^[:alnum:]]+', '\1', 'g')), 8)
$$;

-- Tests in the editor, and all that they started. They raise no alarm.
CREATE VIEW puller._tests AS
SELECT id AS archive_id, source, execution_id, phase FROM puller._executions
WHERE is_from_test OR mode IN ('manual', 'evaluation');

-- `p_incidents` are rows of the table. A dismissed incident stays dismissed, unless `p_happened_again`.
CREATE FUNCTION puller._open_incidents(p_incidents jsonb, p_happened_again boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(p_incidents, '[]') = '[]' THEN
        RETURN;
    END IF;
    PERFORM puller._lock_for_writing();
    INSERT INTO puller._incidents AS i
        (source, execution_id, archive_id, kind, workflow_id, subject, reason, occurred_at, detail, cause)
    SELECT DISTINCT ON (execution_id, archive_id, source, kind, workflow_id, subject, reason)
           source, execution_id, coalesce(archive_id, 0), kind, coalesce(workflow_id, ''), coalesce(subject, ''),
           coalesce(reason, ''), coalesce(occurred_at, clock_timestamp()), left(detail, 500),
           puller._error_kind(detail)
    FROM jsonb_populate_recordset(NULL::puller._incidents, p_incidents) given
    WHERE (SELECT true FROM puller._tests WHERE archive_id = given.archive_id) IS NULL
    ON CONFLICT (execution_id, alarm, archive_id) DO UPDATE SET
        detail = excluded.detail,
        cause = excluded.cause,
        state = CASE WHEN i.state = 'resolved' OR p_happened_again THEN 'open' ELSE i.state END,
        number = CASE WHEN i.state = 'resolved' OR p_happened_again THEN excluded.number ELSE i.number END,
        occurred_at = CASE WHEN i.state = 'resolved' OR p_happened_again
                           THEN excluded.occurred_at ELSE i.occurred_at END
    WHERE i.state = 'resolved' OR p_happened_again
       OR (i.detail, i.cause) IS DISTINCT FROM (excluded.detail, excluded.cause);
END $$;

-- Updates the columns of _incident_totals that are not sums. Their values are read from the ends of an index,
-- so the work does not grow with the number of open incidents.
CREATE FUNCTION puller._describe_latest_incidents(p_alarms uuid[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE puller._incident_totals t SET
        since = (SELECT min(occurred_at) FROM puller._incidents WHERE alarm = t.alarm AND state = 'open'),
        newest = (SELECT max(number) FROM puller._incidents WHERE alarm = t.alarm AND state = 'open'),
        (latest, detail) = (
            SELECT array_agg(execution_id), (array_agg(detail))[1] FROM (
                SELECT execution_id, detail FROM puller._incidents
                WHERE alarm = t.alarm AND state = 'open'
                ORDER BY occurred_at DESC, execution_id DESC LIMIT 10) ten)
    WHERE alarm = ANY (p_alarms);
END $$;

SELECT puller._keep_rollup('_incident_totals', p_of => '_incidents',
    p_group_by => 'alarm, source, kind, workflow_id, subject, reason, client',
    p_sums => '{count}',
    p_share => $$ SELECT alarm, source, kind, workflow_id, subject, reason, client, 1 WHERE state = 'open' $$,
    p_afterwards => $$ puller._describe_latest_incidents(array_agg(DISTINCT alarm) FILTER (WHERE state = 'open')) $$);
