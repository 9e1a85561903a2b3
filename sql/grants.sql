-- puller_reader reads the public views. puller_operator can also tick and acknowledge.

REVOKE ALL ON SCHEMA puller FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA puller FROM PUBLIC;
REVOKE ALL ON ALL ROUTINES IN SCHEMA puller FROM PUBLIC;

DO $$
DECLARE
    role text;
    target text;
BEGIN
    -- ALTER DEFAULT PRIVILEGES may have handed out our tables and functions as they were made.
    FOR target, role IN
        SELECT DISTINCT 'TABLE ' || c.oid::regclass, a.grantee::regrole::text
        FROM pg_class c, aclexplode(relacl) a
        WHERE relnamespace = 'puller'::regnamespace AND a.grantee <> relowner
          AND (relname LIKE '\_%' OR a.privilege_type <> 'SELECT')
        UNION
        SELECT 'ROUTINE ' || p.oid::regprocedure, a.grantee::regrole::text
        FROM pg_proc p, aclexplode(proacl) a
        WHERE pronamespace = 'puller'::regnamespace AND a.grantee <> proowner AND proname LIKE '\_%'
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', target, role);
    END LOOP;

    FOREACH role IN ARRAY '{puller_reader,puller_operator}'::text[] LOOP
        BEGIN
            IF to_regrole(role) IS NULL THEN
                EXECUTE format('CREATE ROLE %I', role);
            END IF;
        EXCEPTION
            WHEN duplicate_object OR unique_violation THEN NULL;   -- another database's install
            WHEN insufficient_privilege THEN CONTINUE;             -- the installer says so
        END;
        EXECUTE format($grants$
            GRANT USAGE ON SCHEMA puller TO %1$I;
            GRANT SELECT ON puller.executions, puller.events, puller.lead_events, puller.leads,
                puller.pull_state, puller.pulls, puller.gaps, puller.needs_you, puller.tick_stats,
                puller.sources, puller.workflows, puller.settings TO %1$I;
            -- A view calls functions with its reader's rights.
            GRANT EXECUTE ON FUNCTION puller._merge, puller._link, puller._reaches,
                puller._cron_trouble TO %1$I;
        $grants$, role);
    END LOOP;

    IF to_regrole('puller_operator') IS NOT NULL THEN
        GRANT EXECUTE ON FUNCTION puller.ack TO puller_operator;
        IF to_regproc('puller._step') IS NOT NULL THEN
            GRANT EXECUTE ON ROUTINE puller.tick, puller.catch_up, puller._pull, puller._step
            TO puller_operator;
        END IF;
    END IF;
END $$;
