-- Alarms about the past: one for each group of open incidents.

CREATE VIEW puller._incident_groups AS
SELECT t.*, CASE kind WHEN 'execution_failed' THEN t.client ELSE c.client END AS whose, s.url, coalesce(w.name, t.workflow_id) AS workflow,
       CASE t.count WHEN 1 THEN 'execution ' ELSE 'executions ' END || array_to_string(latest, ', ')
       || CASE WHEN t.count > cardinality(latest) THEN format(' and more, %s in all', t.count) ELSE '' END
       AS executions
FROM puller._undismissed_totals t
JOIN puller._sources s ON s.source = t.source AND s.removed_at IS NULL
LEFT JOIN puller._workflows w ON (w.source, w.workflow_id) = (t.source, t.workflow_id)
LEFT JOIN puller._unshared_workflows c ON (c.source, c.workflow_id) = (t.source, t.workflow_id);

-- Each branch of `words` writes the texts for one kind of incident.
CREATE VIEW puller._incident_alarms AS
SELECT g.alarm, g.kind, g.source, g.since, words.summary, words.advice, words.command, words.url, g.detail,
       g.newest, words.lead_keys, g.whose AS client
FROM puller._incident_groups g, puller._display_zone, LATERAL (
    SELECT format('"%s" failed%s: %s.', workflow, ' at "' || nullif(subject, '') || '"', executions)
           || CASE WHEN leads = 0 THEN '' ELSE format(' It affects %s%s lead%s.',
                  CASE WHEN g.count > cardinality(counted.ids) THEN 'at least ' END, leads, CASE WHEN leads > 1 THEN 's' END) END,
           CASE WHEN g.count = 1 THEN newest_failure.advice
                ELSE 'Retry only those that are safe to retry, and send on by hand what the others still owe.' END,
           CASE WHEN g.count = 1 AND newest_failure.execution_id IS NULL THEN 'puller owed ' ELSE 'puller retry ' END
           || left(g.alarm::text, 8),
           CASE WHEN newest_failure.execution_id IS NOT NULL OR g.count = 1 AND newest_failure.verdict <> 'pruned'
           THEN format('%s/workflow/%s/executions/%s', g.url,
               coalesce(newest_failure.workflow_id, g.workflow_id), coalesce(newest_failure.execution_id, latest[1])) END,
           keys
    FROM (   -- the newest failures, until they have 2,000 items together
        SELECT array_agg(id) AS ids FROM (
            SELECT id, sum((SELECT item_count FROM puller._failures WHERE archive_id = id))
                       OVER (ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS items_before
            FROM unnest(g.archive_ids) WITH ORDINALITY newest (id, place)) sized
        WHERE coalesce(items_before, 0) < 2000
    ) counted, LATERAL (
        SELECT count(DISTINCT lead_key) AS leads, array_agg(DISTINCT lead_key) AS keys
        FROM unnest(counted.ids) newest (archive_id),
        -- Here and below, OFFSET 0 makes Postgres look up single failures, and not join all of them.
        LATERAL (SELECT lead_keys FROM puller._failures_with_leads
                 WHERE archive_id = newest.archive_id OFFSET 0) f,
        unnest(lead_keys) lead_key
    ) affected LEFT JOIN LATERAL (
        SELECT * FROM puller._failure_advice WHERE failure_id = g.archive_ids[1] OFFSET 0) newest_failure ON true
    WHERE kind = 'execution_failed'
    UNION ALL
    SELECT format(CASE WHEN is_exact THEN 'n8n pruned %s execution%s before a pull could see %s: %s%s.'
                       ELSE 'n8n pruned up to %s execution%s before a pull could see %s: %s%s. '
                            'The data cannot tell how many of these ids n8n had saved.' END,
                  ids, CASE WHEN ids > 1 THEN 's' END, CASE WHEN ids > 1 THEN 'them' ELSE 'it' END,
                  array_to_string(outages[:3], '; '),
                  CASE WHEN cardinality(outages) > 3 THEN '; and more, which puller.gaps lists' END)
           || CASE WHEN later_ids = 0 THEN '' ELSE format(
                  ' Later ids that never showed either, and were unsaved or pruned: %s.', later_ids) END,
           next_step, NULL, NULL, NULL
    FROM (
        SELECT sum(ids) AS ids, sum(later_ids) AS later_ids, bool_and(is_exact) AS is_exact,
               array_agg(format('%s with ids from %s to %s, started between %s and %s %s', ids, first_id, last_id,
                                coalesce(to_char(started_after AT TIME ZONE zone, 'YYYY-MM-DD HH24:MI'), 'an unknown time'),
                                to_char(coalesce(started_before, noticed_at) AT TIME ZONE zone, 'YYYY-MM-DD HH24:MI'), zone)
                         ORDER BY first_id DESC) AS outages
        FROM puller._undismissed_incidents i
        JOIN puller._prunings_counted p ON (p.source, p.first_id) = (i.source, i.execution_id)
        WHERE i.alarm = g.alarm AND ids > 0
    ) pruned, puller._gap_reasons r
    WHERE kind = 'executions_lost' AND g.reason = 'outage' AND ids > 0 AND r.reason = 'pruned'
    UNION ALL
    SELECT format('n8n dropped %s execution%s of "%s" before a pull could fetch %s, started from %s to %s %s: %s.',
                  g.count, CASE WHEN g.count > 1 THEN 's' END, workflow, CASE WHEN g.count > 1 THEN 'them' ELSE 'it' END,
                  to_char(since AT TIME ZONE zone, 'YYYY-MM-DD HH24:MI'),
                  (SELECT to_char(max(occurred_at) AT TIME ZONE zone, 'YYYY-MM-DD HH24:MI')
                   FROM puller._undismissed_incidents WHERE alarm = g.alarm), zone, executions),
           next_step, NULL, NULL, NULL
    FROM puller._gap_reasons r WHERE kind = 'executions_lost' AND g.reason = '' AND r.reason = 'pruned'
    UNION ALL
    SELECT format('Runs of "%s" are stored incomplete, because %s: %s. They make no leads%s.', workflow, meaning,
                  executions, CASE r.reason WHEN 'too_large' THEN ' until a backfill' END),
           CASE r.reason WHEN 'too_large' THEN 'Fetch them before n8n prunes them. A backfill takes payloads of up to 128 MB.'
                         ELSE next_step END,
           CASE r.reason WHEN 'too_large' THEN format('puller backfill --source %s --workflow %s', source, workflow_id) END,
           NULL, NULL
    FROM puller._gap_reasons r WHERE kind = 'payload_missing' AND r.reason = g.reason
    UNION ALL
    SELECT format('Source "%s" has issued ids again that we already hold, such as %s.', source, latest[1]),
           'Old and new executions are both kept. Check that n8n was restored or replaced on purpose.', NULL, NULL, NULL
    WHERE kind = 'source_changed' AND reason = ''
    UNION ALL
    SELECT format('Source "%s" has ended executions a second time, as n8n does after a restore: %s.', source, executions),
           'Both ends are kept. Check whether anything was sent or sold twice.', NULL, NULL, NULL
    WHERE kind = 'source_changed' AND reason = 'ended_again'
    UNION ALL
    SELECT format('Rule "%s" %s: %s.', name, CASE reason
               WHEN 'no_key' THEN 'matched items that have no key'
               WHEN 'lineage' THEN 'could not trace items to one upstream item'
               WHEN 'too_large' THEN 'would make events that are too large'
               WHEN 'stopped' THEN 'failed, ran out of time or ran out of memory'
               ELSE 'failed to read a value' END, executions),
           'Try the rules file to see why, and mend the rule.', 'puller rules try FILE', NULL, NULL
    FROM puller._rules_in_force WHERE kind = 'rule_broken' AND rule_id = subject
    UNION ALL
    SELECT format('The deriver "%s" failed, ran out of time or ran out of memory on "%s": %s.',
                  subject, workflow, executions),
           'The archive is whole, and later pulls try again. If it ran out of time, raise the setting '
           'derive_timeout. Otherwise report the error.', NULL, NULL, NULL
    WHERE kind = 'deriver_broken'
    UNION ALL
    SELECT format('Somebody who was erased has come back, and was kept out: %s.', executions),
           'See who in n8n. If they have given their data anew, readmit them.',
           'puller readmit KEY && puller backfill', NULL, NULL
    WHERE kind = 'erased_person_seen'
) words (summary, advice, command, url, lead_keys);
