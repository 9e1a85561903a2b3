-- What this database knows of its pg_cron job. The installer schedules it.

CREATE OR REPLACE FUNCTION puller._job_name() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'puller:' || current_database()
$$;

-- Run by each pull, or by a daily job of its own when pg_cron lives in another database.
CREATE OR REPLACE FUNCTION puller._cron_tidy_command() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format(
        'DELETE FROM cron.job_run_details WHERE coalesce(end_time, start_time) < now() - interval %L'
        ' AND jobid IN (SELECT jobid FROM cron.job WHERE jobname IN (%L, %L))',
        '7 days', puller._job_name(), puller._job_name() || ':tidy')
$$;

-- A failed tick is not the job's fault. Its message begins "ERROR:  ", in the server's language.
CREATE OR REPLACE FUNCTION puller._is_sql_error(message text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT message ~ '^\S+ ?:  '
$$;

-- What is wrong with the job, if anything. SECURITY DEFINER, because pg_cron shows a job to its
-- owner only. Where pg_cron lives in another database, all we can see is that the job has not fired.
CREATE OR REPLACE FUNCTION puller._cron_trouble(OUT trouble text, OUT since timestamptz)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    install puller._install := (SELECT i FROM puller._install i);
BEGIN
    since := greatest(install.fired_at, install.installed_at);
    IF install.cron_database = current_database() AND to_regclass('cron.job') IS NOT NULL THEN
        SELECT CASE
            WHEN j.jobid IS NULL THEN 'is missing'
            WHEN NOT j.active THEN 'is not active'
            WHEN last.status = 'failed' AND NOT puller._is_sql_error(last.return_message)
                 AND coalesce(last.end_time, last.start_time, 'infinity') > since
                THEN 'cannot connect (' || last.return_message || ')'
        END INTO trouble
        FROM (SELECT) one
        LEFT JOIN cron.job j ON j.jobname = puller._job_name()
        LEFT JOIN LATERAL (
            SELECT * FROM cron.job_run_details
            WHERE jobid = j.jobid AND status IN ('succeeded', 'failed') ORDER BY runid DESC LIMIT 1
        ) last ON true;
    END IF;
    IF trouble IS NULL AND install.cron_database IS NOT NULL
       AND since < now() - interval '16 minutes' THEN
        trouble := 'has not fired for over 15 minutes';
    END IF;
END $$;
