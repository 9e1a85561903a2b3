-- needs_you. Plain SQL, so that it still speaks when pg_cron and Python do not.
-- Each view below gives: kind, severity, source, subject, since, summary, next_step, detail.
-- Only `detail` may quote an execution's data. Alerts leave it out.

CREATE OR REPLACE VIEW puller._health AS
SELECT s.*, coalesce(succeeded_at < statement_timestamp() - threshold, true) AS silent
FROM puller._sources s, LATERAL (
    SELECT CASE value WHEN 'auto' THEN coalesce(
        (SELECT suggested_silent_after FROM puller.tick_stats t
         WHERE t.source = s.source AND samples >= 100), default_value::interval)
        ELSE value::interval END AS threshold
    FROM puller.settings WHERE name = 'silent_after'
) setting WHERE removed_at IS NULL;

CREATE OR REPLACE VIEW puller._source_alarms AS
SELECT a.kind, a.severity, s.source, '' AS subject, a.since, a.summary, a.next_step, NULL AS detail
FROM puller._health s, LATERAL (
    SELECT 'puller_silent', 'critical', coalesce(succeeded_at, added_at),
           format('Source "%s" has had no successful tick%s.', source,
                  coalesce(to_char(succeeded_at AT TIME ZONE 'UTC', '" since" YYYY-MM-DD HH24:MI "UTC"'), ' yet'))
           || coalesce(' Last error: ' || error, ''),
           'Run: puller doctor'
    WHERE silent
    UNION ALL
    SELECT 'key_refused', 'critical', refused_at, format('n8n refuses the key of source "%s".', source),
           'Make a key with the scopes execution:list and execution:read, then run: '
           'puller source set-key ' || source
    WHERE refused_at IS NOT NULL
    UNION ALL
    SELECT 'key_expiring', 'warning', key_expires_at - interval '14 days',
           format('The key of source "%s" is valid only until %s.', source,
                  to_char(key_expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
           'Make a new key in n8n, then run: puller source set-key ' || source
    WHERE key_expires_at < now() + interval '14 days'
    UNION ALL
    SELECT 'backlog', 'warning', behind_since,
           format('Source "%s" is still %s executions behind after %s pulls.', source, n, behind_pulls),
           'Run: puller backfill. If it comes back, raise the setting cap or catch_up_budget.'
    FROM (SELECT sum(backlog) AS n FROM puller.pull_state WHERE source = s.source) queue
    WHERE behind_pulls >= 3 AND n > 0
    UNION ALL
    SELECT 'source_changed', 'warning', shrunk_at,
           format('Source "%s" no longer shows the newest executions that it had.', source),
           'Check that n8n was not emptied or restored, and that the key''s user still sees its projects.'
    WHERE shrunk_at IS NOT NULL
) a (kind, severity, since, summary, next_step)
UNION ALL
SELECT 'cron_broken', 'critical', NULL, '', since, format('The pg_cron job %s.', trouble),
       'Run: puller install. If that does not help, run: puller doctor', NULL
FROM puller._cron_trouble() WHERE trouble IS NOT NULL;

CREATE OR REPLACE VIEW puller._workflow_alarms AS
WITH workflows AS NOT MATERIALIZED (
    SELECT w.*, coalesce(name, workflow_id) AS label, s.silent, s.succeeded_at
    FROM puller._workflows w JOIN puller._health s USING (source)
), overdue AS (
    -- Judged as of the last look, so an outage of ours makes nothing seem stuck.
    SELECT source, workflow_id, execution_id, phase, checked_at,
           CASE WHEN phase = 'waiting' THEN coalesce(wait_till, stopped_at)
                WHEN stopped_at IS NULL THEN coalesce(started_at, noticed_at)
                ELSE noticed_at END AS since   -- resumed: started_at may be weeks ago
    FROM puller._queue WHERE phase <> 'ended'
)
SELECT 'execution_stuck' AS kind, 'warning' AS severity, source, workflow_id AS subject,
       min(since) AS since,
       format('"%s" has executions that should have ended or resumed by now (%s in all): %s.', label,
              count(*), array_to_string((array_agg(execution_id ORDER BY execution_id))[:10], ', ')) AS summary,
       'Open them in n8n, and stop them or restart n8n.' AS next_step, NULL AS detail
FROM overdue o JOIN workflows w USING (source, workflow_id)
WHERE checked_at > since + interval '30 minutes' AND (phase = 'waiting' OR checked_at > since + (
    SELECT coalesce(10 * percentile_cont(0.5) WITHIN GROUP (ORDER BY took), '1 hour') FROM (
        SELECT stopped_at - started_at AS took FROM puller._executions e
        WHERE (e.source, e.workflow_id) = (o.source, o.workflow_id) AND status = 'success'
        ORDER BY ran_at DESC LIMIT 100) latest))
GROUP BY source, workflow_id, label
UNION ALL
SELECT 'workflow_quiet', 'warning', source, workflow_id, last_run_at,
       format('"%s" is active, but has not run for far longer than is its habit.', label),
       'Check its trigger in n8n, and whatever should be calling it.', NULL
FROM workflows w
WHERE active AND quiet_at < succeeded_at AND NOT silent AND NOT EXISTS (
    SELECT FROM puller._queue q
    WHERE (q.source, q.workflow_id) = (w.source, w.workflow_id) AND q.started_at > w.last_run_at);

CREATE OR REPLACE VIEW puller._rule_alarms AS
SELECT 'rule_broken' AS kind, 'warning' AS severity, NULL AS source, r.rule_id AS subject,
       coalesce(reach.changed_at, r.applied_at) AS since,
       CASE WHEN reach.workflows = 0
           THEN format('Rule "%s" names the workflow "%s", which no source has.', r.name, definition ->> 'workflow')
           ELSE format('Rule "%s" reads the node "%s", which "%s" no longer has.', r.name, reach.node, definition ->> 'workflow')
       END AS summary,
       'See the names with: puller rules nodes. Then mend the file and apply it again.' AS next_step,
       NULL AS detail
FROM puller._rules r, LATERAL (
    SELECT count(*) AS workflows, bool_and(lost IS NOT NULL) AS all_lost, min(lost) AS node,
           max(greatest(nodes_changed_at, r.applied_at)) AS changed_at
    FROM puller._workflows w, LATERAL (
        SELECT min(node) AS lost FROM jsonb_array_elements_text(definition -> 'nodes') node
        WHERE node <> ALL (w.nodes)) nodes
    WHERE puller._reaches(definition, w)
) reach
WHERE r.active AND (all_lost OR workflows = 0 AND EXISTS (
    SELECT FROM puller._sources WHERE succeeded_at IS NOT NULL));

CREATE OR REPLACE VIEW puller._incident_alarms AS
SELECT t.kind, CASE t.kind WHEN 'executions_lost' THEN 'critical' ELSE 'warning' END AS severity,
       t.source, t.workflow_id || ' ' || t.subject AS subject, t.since,
       CASE t.kind
           WHEN 'execution_failed' THEN format('"%s" failed%s: %s.', label,
                                               ' at "' || nullif(t.subject, '') || '"', which)
           WHEN 'executions_lost' THEN CASE t.subject
               WHEN 'outage' THEN format('n8n pruned %s while we could not pull.', t.detail)
               ELSE format('n8n dropped runs of "%s" before we had them: %s.', label, which) END
           WHEN 'payload_missing' THEN format('Runs of "%s" are stored incomplete, because %s: %s.', label, g.meaning, which)
           WHEN 'source_changed' THEN format('Source "%s" has issued ids again that we already hold, such as %s.', t.source, latest[1])
           WHEN 'rule_broken' THEN format('Rule "%s" %s: %s.', r.name, CASE split_part(t.subject, ' ', 2)
               WHEN 'no_key' THEN 'matched items that have no key'
               WHEN 'lineage' THEN 'could not trace items to one upstream item'
               ELSE 'failed to read a value' END, which)
       END AS summary,
       CASE t.kind
           WHEN 'execution_failed' THEN 'Retry in n8n, or dismiss this with puller ack. The latest: '
                                        || puller._link(s.url, t.workflow_id, latest[1])
           WHEN 'executions_lost' THEN 'Let n8n keep more (EXECUTIONS_DATA_PRUNE_MAX_COUNT, EXECUTIONS_DATA_MAX_AGE), then dismiss this with puller ack.'
           WHEN 'payload_missing' THEN g.next_step
           WHEN 'source_changed' THEN 'Old and new executions are both kept. If n8n was restored or replaced on purpose, dismiss this with puller ack.'
           WHEN 'rule_broken' THEN 'See why with: puller rules try FILE. Mend the rule, or dismiss this with puller ack.'
       END AS next_step,
       t.detail
FROM puller._incident_totals t
JOIN puller._sources s ON s.source = t.source AND s.removed_at IS NULL
LEFT JOIN puller._workflows w ON (w.source, w.workflow_id) = (t.source, t.workflow_id)
LEFT JOIN puller._gap_reasons g ON t.kind = 'payload_missing' AND g.reason = t.subject
LEFT JOIN puller._rules r ON t.kind = 'rule_broken' AND r.rule_id = split_part(t.subject, ' ', 1),
LATERAL (
    SELECT coalesce(w.name, t.workflow_id) AS label,
           CASE t.count WHEN 1 THEN 'execution ' ELSE 'executions ' END || array_to_string(latest, ', ')
           || CASE WHEN t.count > cardinality(latest)
                   THEN format(' and more, %s in all', t.count) ELSE '' END AS which
) words
WHERE t.kind <> 'rule_broken' OR r.active;

CREATE OR REPLACE VIEW puller._alarms AS
SELECT left(md5(concat_ws(' ', kind, source, subject)), 8) AS id, * FROM (
    SELECT *, false AS past FROM puller._source_alarms
    UNION ALL SELECT *, false FROM puller._workflow_alarms
    UNION ALL SELECT *, false FROM puller._rule_alarms
    UNION ALL SELECT *, true FROM puller._incident_alarms
) alarms;

CREATE OR REPLACE VIEW puller.needs_you AS
SELECT id, kind, severity, source, since, summary, next_step, detail FROM puller._alarms a
WHERE NOT EXISTS (SELECT FROM puller._acks WHERE (id, since, summary) = (a.id, a.since, a.summary))
ORDER BY severity, since, id;

CREATE OR REPLACE FUNCTION puller.ack(id text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alarm puller._alarms;
BEGIN
    PERFORM puller._lock();
    SELECT * INTO alarm FROM puller._alarms a WHERE a.id = lower(btrim(ack.id));
    IF NOT FOUND THEN
        RAISE EXCEPTION 'No alarm has the id "%". See the ids with: puller status', ack.id;
    ELSIF alarm.past THEN
        UPDATE puller._incidents SET open = false
        WHERE open AND (source, kind, workflow_id || ' ' || subject)
                     = (alarm.source, alarm.kind, alarm.subject);
    ELSIF alarm.kind IN ('execution_stuck', 'workflow_quiet', 'source_changed', 'rule_broken') THEN
        INSERT INTO puller._acks VALUES (alarm.id, alarm.since, alarm.summary)
        ON CONFLICT ON CONSTRAINT _acks_pkey
        DO UPDATE SET since = excluded.since, summary = excluded.summary;
    ELSE
        RAISE EXCEPTION '% cannot be dismissed: it clears when its cause ends. %',
            alarm.kind, alarm.next_step;
    END IF;
    RETURN alarm.summary;
END $$;
