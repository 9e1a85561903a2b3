-- The procedures that drive the core inside Postgres. External mode has none of this folder.
--
-- A procedure that commits cannot be SECURITY DEFINER, so it would let its caller read the key.
-- These therefore only loop and commit, and puller._step, which the installer builds from the
-- core's source, does one step of the pull with its owner's rights.

CREATE PROCEDURE puller._pull(p_command text, p_source text) LANGUAGE plpgsql AS $$
DECLARE
    step jsonb;
    line text;
BEGIN
    COMMIT;   -- fails before any work if the caller has a transaction open
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;   -- a write must see what it waited for
    step := puller._step(p_command, p_source);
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
        RAISE EXCEPTION '%', step ->> 'error' USING ERRCODE = step ->> 'sqlstate';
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
