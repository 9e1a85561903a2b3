-- The setting keep_payloads.

-- Drops some payloads, and returns whether there were any. One that a deriver has yet to read
-- is kept until it has. The new revision takes the execution out of the search index.
CREATE FUNCTION puller._expire_payloads() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    age interval := nullif(puller._get_setting('keep_payloads'), 'forever');
    unread int8multirange;
    ids bigint[];
BEGIN
    IF age IS NULL THEN
        RETURN false;
    END IF;
    PERFORM puller._lock_for_writing();
    unread := (SELECT coalesce(range_agg(int8range(revision, last_revision, '(]')), '{}')
               FROM puller._cursors_behind);
    ids := ARRAY(
        SELECT id FROM puller._executions e
        WHERE payload IS NOT NULL AND stopped_at < now() - age AND phase <> 'waiting'
          AND NOT unread @> revision
          AND NOT EXISTS (SELECT FROM puller._executions_to_erase WHERE archive_id = e.id)
        LIMIT 1000);
    UPDATE puller._executions
    SET payload = NULL, missing = 'expired', revision = nextval('puller._revisions') WHERE id = ANY (ids);
    RETURN ids <> '{}';
END $$;
