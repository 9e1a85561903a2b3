-- The record of each tick and backfill, and the housekeeping after a pull.

-- A pull whose connection is gone, or is this one, was cancelled or killed.
CREATE OR REPLACE FUNCTION puller._mark_interrupted() RETURNS void LANGUAGE sql AS $$
    UPDATE puller._pulls SET outcome = 'interrupted', finished_at = clock_timestamp()
    WHERE id IN (
        SELECT id FROM puller._pulls
        WHERE finished_at IS NULL AND (
            pid = pg_backend_pid() OR pid NOT IN (SELECT pid FROM pg_stat_activity))
        FOR UPDATE SKIP LOCKED)
$$;

CREATE OR REPLACE FUNCTION puller._begin(src text, what text) RETURNS jsonb LANGUAGE sql AS $$
    INSERT INTO puller._pulls (source, kind) VALUES (src, what) RETURNING to_jsonb(id)
$$;

-- Held for one step. Two ticks can thus interleave, which is harmless, but never wait for n8n
-- on the same source at once. The shared lock makes an install wait for the step's end.
CREATE OR REPLACE FUNCTION puller._claim(src text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock_shared(hashtext('puller'), 1);
    SELECT to_jsonb(pg_try_advisory_xact_lock(hashtext('puller source'), hashtext(src)))
$$;

-- Closes each step. The core remembers its earlier steps, so it must stop if one was rolled back.
CREATE OR REPLACE FUNCTION puller._stepped(
    pull bigint, step bigint, requested bigint, fetched bigint, written bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed bigint;
BEGIN
    UPDATE puller._pulls
    SET steps = step, requests = requested, executions_fetched = fetched, events_written = written
    WHERE id = pull AND steps = step - 1;
    GET DIAGNOSTICS changed = ROW_COUNT;
    PERFORM puller._expect_rows('the record of this pull', 1, changed);
END $$;

-- Only a tick that succeeded ends a source's silence.
CREATE OR REPLACE FUNCTION puller._finish(pull bigint, result text, cause text, refused boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    p puller._pulls;
BEGIN
    UPDATE puller._pulls SET outcome = result, error = cause, finished_at = clock_timestamp()
    WHERE id = pull RETURNING * INTO STRICT p;
    IF p.kind = 'tick' AND result IN ('ok', 'failed') THEN
        PERFORM puller._lock();
        UPDATE puller._sources SET
            error = cause,
            succeeded_at = CASE result WHEN 'ok' THEN p.finished_at ELSE succeeded_at END,
            refused_at = CASE WHEN refused THEN coalesce(refused_at, p.finished_at)
                              WHEN result = 'failed' THEN refused_at END
        WHERE source = p.source;
    END IF;
END $$;

-- After the last tick of a pull.
CREATE OR REPLACE FUNCTION puller._settle(src text, behind boolean) RETURNS void LANGUAGE sql AS $$
    SELECT puller._lock();
    UPDATE puller._sources SET
        behind_pulls = CASE WHEN behind THEN behind_pulls + 1 ELSE 0 END,
        behind_since = CASE WHEN behind THEN coalesce(behind_since, now()) END
    WHERE source = src;
    UPDATE puller._workflows w SET quiet_at = puller._quiet_at(w)
    WHERE source = src AND active AND quiet_at IS NULL AND NOT behind
      AND last_run_at < now() - interval '1 hour';
$$;

CREATE OR REPLACE FUNCTION puller._tidy() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM puller._lock();
    PERFORM puller._expire_payloads();
    DELETE FROM puller._pulls WHERE finished_at < now() - interval '30 days';
    DELETE FROM puller._outbox WHERE position IN (
        SELECT position FROM puller._outbox ORDER BY position DESC OFFSET 1000);
    IF (SELECT cron_database = current_database() FROM puller._install)
       AND to_regclass('cron.job') IS NOT NULL THEN
        EXECUTE puller._cron_tidy_command();
    END IF;
END $$;
