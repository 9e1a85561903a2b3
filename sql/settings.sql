-- Settings. Only those that differ from their default are stored.

CREATE OR REPLACE VIEW puller._setting_list (name, kind, default_value, meaning) AS VALUES
    ('cap', 'count', '60', 'Ended executions that one tick takes from each workflow.'),
    ('catch_up_budget', 'duration or 0', '4 minutes',
        'How long a pull repeats ticks while a workflow is capped. 0 means one tick.'),
    ('silent_after', 'duration or auto', '20 minutes',
        'Time without a successful tick that raises puller_silent. auto follows tick_stats.'),
    ('probe_budget', 'count', '200',
        'Requests a tick may spend on absent ids, and again on rechecking open ones.'),
    ('sweep_every', 'duration', '1 hour', 'How often a tick lists all that n8n holds.'),
    ('request_timeout', 'duration', '30 seconds', 'The deadline of one request to n8n.'),
    ('payload_limit', 'size', '16 MB', 'The largest execution that a tick stores whole.'),
    ('keep_payloads', 'duration or forever', 'forever',
        'The age at which payloads are dropped. Events stay.'),
    ('secret_names', 'names', '', 'More field names to redact, separated by commas.'),
    ('heartbeat_url', 'secret', '', 'Gets one GET after each successful pull.'),
    ('alert_url', 'secret', '', 'Gets each new alarm, and its recovery, as JSON.');

CREATE OR REPLACE VIEW puller.settings AS
SELECT name, coalesce(s.value, l.default_value) AS value, l.default_value, l.meaning
FROM puller._setting_list l LEFT JOIN puller._settings s USING (name);

-- A null value restores the default.
CREATE OR REPLACE FUNCTION puller._configure(setting text, new_value text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted text := (SELECT kind FROM puller._setting_list WHERE name = setting);
    fits boolean;
BEGIN
    IF new_value IS NULL THEN
        DELETE FROM puller._settings WHERE name = setting;
        RETURN;
    END IF;
    new_value := regexp_replace(btrim(regexp_replace(new_value, '[\s\u00a0]+', ' ', 'g')),
                                '^(auto|forever)$', lower(btrim(new_value)), 'i');
    BEGIN
        fits := CASE
            WHEN wanted = 'duration or ' || new_value THEN true
            -- Units are required: Postgres would read 20 as seconds, and 1:30 as 90 minutes.
            WHEN wanted LIKE 'duration%'
                THEN new_value ~* '^(\d+(\.\d+)? ?[a-z]+ ?)+$'
                     AND new_value::interval BETWEEN '1 ms' AND '100 years'
            WHEN wanted = 'count' THEN new_value::integer BETWEEN 1 AND 10000
            WHEN wanted = 'size' THEN pg_size_bytes(new_value) BETWEEN 1024 AND 128 * 1024 ^ 2
            ELSE true
        END;
    EXCEPTION WHEN data_exception THEN
        fits := false;
    END;
    IF NOT fits THEN
        RAISE EXCEPTION '% cannot be "%". Give %.', setting, new_value, CASE wanted
            WHEN 'count' THEN 'a whole number from 1 to 10000'
            WHEN 'size' THEN 'a size from 1 kB to 128 MB, such as "16 MB"'
            ELSE replace(wanted, 'duration', 'a duration with its unit (such as "20 minutes")')
        END;
    END IF;
    INSERT INTO puller._settings VALUES (setting, new_value)
    ON CONFLICT (name) DO UPDATE SET value = excluded.value;
END $$;

CREATE OR REPLACE FUNCTION puller._setting(setting text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT value FROM puller.settings WHERE name = setting
$$;

-- The settings as the core reads them: seconds, bytes and lists.
CREATE OR REPLACE FUNCTION puller._config() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'cap', puller._setting('cap')::integer,
        'probe_budget', puller._setting('probe_budget')::integer,
        'catch_up_budget', extract(epoch FROM puller._setting('catch_up_budget')::interval),
        'request_timeout', extract(epoch FROM puller._setting('request_timeout')::interval),
        'payload_limit', pg_size_bytes(puller._setting('payload_limit')),
        'secret_names', regexp_split_to_array(puller._setting('secret_names'), ' *[,;] *'))
$$;
