-- The log: one writer at a time, and nothing but appends.

-- Every write takes this lock first, after its HTTP is over. Positions are therefore committed
-- in order, and a reader of `position > last` skips nothing.
CREATE OR REPLACE FUNCTION puller._lock() RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('puller'), 0)
$$;

CREATE OR REPLACE FUNCTION puller._lock_before_insert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM puller._lock();
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER positions_commit_in_order BEFORE INSERT ON puller._events
    FOR EACH STATEMENT EXECUTE FUNCTION puller._lock_before_insert();

-- The one exception is an erasure, whose transaction has just appended its audit event.
CREATE OR REPLACE FUNCTION puller._refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'TRUNCATE' AND (
        SELECT type = 'lead.forgotten' AND xmin = pg_current_xact_id()::xid
        FROM puller._events ORDER BY position DESC LIMIT 1
    ) THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'puller.events is append-only, so % is refused', TG_OP
        USING HINT = 'To erase a person, run: puller forget KEY';
END $$;

CREATE OR REPLACE TRIGGER events_are_append_only
    BEFORE UPDATE OR DELETE OR TRUNCATE ON puller._events
    FOR EACH STATEMENT EXECUTE FUNCTION puller._refuse_change();

-- ALWAYS: also under session_replication_role = replica.
ALTER TABLE puller._events
    ENABLE ALWAYS TRIGGER positions_commit_in_order,
    ENABLE ALWAYS TRIGGER events_are_append_only;

CREATE OR REPLACE FUNCTION puller._expect_rows(what text, expected bigint, actual bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF actual <> expected THEN
        RAISE EXCEPTION 'writing % changed % rows, and should have changed %',
            what, actual, expected;
    END IF;
END $$;
