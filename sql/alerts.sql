-- The outbox: an alert is stored first, and removed only once alert_url has accepted it.

CREATE OR REPLACE FUNCTION puller._queue_alerts() RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    WITH alarms AS (
        SELECT id, since, to_jsonb(n) - 'detail' AS alarm FROM puller.needs_you n
    ), raised AS (
        INSERT INTO puller._announced SELECT id, alarm FROM alarms ORDER BY since
        ON CONFLICT DO NOTHING RETURNING alarm
    ), recovered AS (
        -- A quiet workflow that is only held back, while we are silent, has not recovered.
        DELETE FROM puller._announced
        WHERE id NOT IN (SELECT id FROM alarms) AND NOT (
            alarm ->> 'kind' = 'workflow_quiet'
            AND alarm ->> 'source' IN (SELECT source FROM puller._health WHERE silent))
        RETURNING alarm
    )
    INSERT INTO puller._outbox (state, alarm)
    SELECT 'recovered', alarm FROM recovered UNION ALL SELECT 'raised', alarm FROM raised;
$$;

-- Alerts go in order and from one sender, so this is null while another pull is sending.
CREATE OR REPLACE FUNCTION puller._next_alert() RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtext('puller alerts'), 0) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT to_jsonb(o) FROM puller._outbox o ORDER BY position LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION puller._alert_sent(alert bigint, cause text) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM puller._outbox WHERE position = alert AND cause IS NULL;
    UPDATE puller._outbox SET error = cause WHERE position = alert;
$$;
