-- Alarms about the past: one for each group of open incidents.

CREATE VIEW puller._incident_groups AS
SELECT t.*, s.url, coalesce(w.name, t.workflow_id) AS workflow,
       CASE t.count WHEN 1 THEN 'execution ' ELSE 'executions ' END || array_to_string(latest, ', ')
       || CASE WHEN t.count > cardinality(latest) THEN format(' and more, %s in all', t.count) ELSE '' END
       AS executions
FROM puller._incident_totals t
JOIN puller._sources s ON s.source = t.source AND s.removed_at IS NULL
LEFT JOIN puller._workflows w ON (w.source, w.workflow_id) = (t.source, t.workflow_id);

CREATE VIEW puller._incident_alarms AS
SELECT g.alarm, g.kind, g.source, g.since, words.summary, words.next_step, g.detail, g.newest, words.lead_keys
FROM puller._incident_groups g, LATERAL (
    SELECT format('"%s" failed%s: %s.', workflow, ' at "' || nullif(subject, '') || '"', executions)
           || CASE WHEN leads = 0 THEN '' ELSE format(' It affects %s%s lead%s.',
                  CASE WHEN g.count > 100 THEN 'at least ' END, leads, CASE WHEN leads > 1 THEN 's' END) END,
           CASE WHEN retry.is_pruned THEN format(
               'n8n has pruned execution %s, so it cannot be retried. Send its leads on by hand '
               '(puller status lists them), then dismiss this with puller ack.', retry.execution_id)
           ELSE format('Retry execution %s in n8n%s, or dismiss this with puller ack.%s %s/workflow/%s/executions/%s',
               coalesce(retry.execution_id, latest[1]),
               CASE WHEN retry.parents <> '{}' THEN ', and not the execution that called it' END,
               CASE WHEN g.count > 1 THEN ' puller status lists the others.' END,
               url, coalesce(retry.workflow_id, g.workflow_id), coalesce(retry.execution_id, latest[1]))
           END, keys
    FROM (
        SELECT count(DISTINCT lead_key) AS leads, array_agg(DISTINCT lead_key) AS keys
        FROM (SELECT execution_id FROM puller._incidents WHERE alarm = g.alarm AND state = 'open'
              ORDER BY occurred_at DESC, execution_id DESC LIMIT 100) newest,
        LATERAL (SELECT lead_keys FROM puller._failures_with_leads
                 WHERE (execution_id, alarm) = (newest.execution_id, g.alarm) OFFSET 0) f,
        unnest(lead_keys) lead_key
    ) affected LEFT JOIN LATERAL (
        SELECT attempt.*, (SELECT workflow_id FROM puller._executions WHERE id = attempt.archive_id)
        FROM puller._failures f JOIN puller._failures attempt ON attempt.archive_id = f.retry_archive_id
        WHERE (f.execution_id, f.alarm) = (latest[1], g.alarm) LIMIT 1
    ) retry ON true
    WHERE kind = 'execution_failed'
    UNION ALL
    SELECT CASE reason WHEN 'outage' THEN format('n8n pruned %s while we could not pull.', detail)
           ELSE format('n8n dropped runs of "%s" before we had them: %s.', workflow, executions) END,
           'Let n8n keep more (EXECUTIONS_DATA_PRUNE_MAX_COUNT, EXECUTIONS_DATA_MAX_AGE), then dismiss this with puller ack.', NULL
    WHERE kind = 'executions_lost'
    UNION ALL
    SELECT format('Runs of "%s" are stored incomplete, because %s: %s.', workflow, meaning, executions), next_step, NULL
    FROM puller._gap_reasons r WHERE kind = 'payload_missing' AND r.reason = g.reason
    UNION ALL
    SELECT format('Source "%s" has issued ids again that we already hold, such as %s.', source, latest[1]),
           'Old and new executions are both kept. If n8n was restored or replaced on purpose, dismiss this with puller ack.', NULL
    WHERE kind = 'source_changed'
    UNION ALL
    SELECT format('Rule "%s" %s: %s.', name, CASE reason
               WHEN 'no_key' THEN 'matched items that have no key'
               WHEN 'lineage' THEN 'could not trace items to one upstream item'
               WHEN 'too_large' THEN 'would make events that are too large'
               WHEN 'stopped' THEN 'failed, ran out of time or ran out of memory'
               ELSE 'failed to read a value' END, executions),
           'See why with: puller rules try FILE. Mend the rule, or dismiss this with puller ack.', NULL
    FROM puller._rules_in_force WHERE kind = 'rule_broken' AND rule_id = subject
    UNION ALL
    SELECT format('The deriver "%s" failed, ran out of time or ran out of memory on "%s": %s.',
                  subject, workflow, executions),
           'The archive is whole, and later pulls try again. If it ran out of time, raise the setting '
           'derive_timeout. Otherwise report the error that puller status shows.', NULL
    WHERE kind = 'deriver_broken'
    UNION ALL
    SELECT format('Somebody who was erased has come back, and was kept out: %s.', executions),
           'See who in n8n. If they have given their data anew, run: puller readmit KEY && puller backfill. '
           'Otherwise dismiss this with puller ack.', NULL
    WHERE kind = 'erased_person_seen'
) words (summary, next_step, lead_keys);
