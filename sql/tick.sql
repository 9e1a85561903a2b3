-- The procedures that drive the core inside Postgres. Not installed in external mode.
--
-- A procedure that commits cannot be SECURITY DEFINER, so it would let its caller read the key.
-- These therefore only loop and commit, and puller._step, which the installer builds from the
-- core's source, does one step of the pull with its owner's rights.

CREATE OR REPLACE PROCEDURE puller._pull(command text, source text) LANGUAGE plpgsql AS $$
DECLARE
    step jsonb;
    line text;
BEGIN
    COMMIT;   -- fails before any work if the caller has a transaction open
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;   -- a write must see what it waited for
    step := puller._step(command, source);
    LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        FOR line IN SELECT jsonb_array_elements_text(step -> 'lines') LOOP
            RAISE NOTICE '%', line;
        END LOOP;
        EXIT WHEN step -> 'done';
        step := puller._step('next', NULL);
    END LOOP;
    IF step ->> 'error' IS NOT NULL THEN
        RAISE EXCEPTION '%', step ->> 'error';
    END IF;
END $$;

CREATE OR REPLACE PROCEDURE puller.tick(source text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL puller._pull('tick', source);
END $$;
COMMENT ON PROCEDURE puller.tick IS
    'One tick: look at n8n, then take the oldest 60 ended executions of each workflow.';

CREATE OR REPLACE PROCEDURE puller.catch_up(source text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL puller._pull('catch_up', source);
END $$;
COMMENT ON PROCEDURE puller.catch_up IS
    'What pg_cron fires: a tick, then more while a workflow is capped, within catch_up_budget.';

CREATE OR REPLACE FUNCTION puller._fired() RETURNS void LANGUAGE sql AS $$
    UPDATE puller._install SET fired_at = clock_timestamp()
$$;

-- Keeps the recorded root key if this server can read it. Otherwise uses, or makes, the one in
-- the data directory. Returns its path.
CREATE OR REPLACE FUNCTION puller._root_key(recorded text, data_directory text) RETURNS text
LANGUAGE plpython3u AS $$
    import os, secrets

    path = recorded
    if not (path and os.access(path, os.R_OK)):
        path = os.path.join(data_directory, "puller.key")
    if not os.path.exists(path):
        draft = f"{path}.{os.getpid()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
        os.link(draft, path)
        os.unlink(draft)
    return path
$$;
