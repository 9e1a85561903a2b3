-- Alarms about money that is not booked, unfinished erasures, and events or workflows whose client is unclear.

CREATE VIEW puller._lead_alarms AS
SELECT 'ledger_incomplete' AS kind, NULL::text AS source, client AS subject, min(occurred_at) AS since,
       format('The ledger lacks %s, so its totals may be wrong.', concat_ws(' and ',
              nullif(count(*) FILTER (WHERE kind = 'sale'), 0) || ' sale(s)',
              nullif(count(*) FILTER (WHERE kind = 'refund'), 0) || ' refund(s)')) AS summary,
       'The Revenue screen and puller.unbooked say which, and why. Mend the rule, or ask the buyer '
       'and settle it with puller adjust.' AS advice,
       client, array_remove(array_agg(DISTINCT lead_key), NULL) AS lead_keys
FROM puller._unbooked GROUP BY client
UNION ALL
SELECT 'erasure_unfinished', NULL, client, min(found_at),
       format('%s place%s may still hold data of somebody who was erased.', count(*), CASE WHEN count(*) > 1 THEN 's' END),
       'Say whether each kind of place goes or stays: puller forget --review', client, NULL
FROM puller._doubts_with_kinds WHERE is_theirs IS NULL GROUP BY client
UNION ALL
SELECT 'rule_broken', source, 'client of events of ' || workflow_id, min(occurred_at),
       format(CASE count(*) WHEN 1 THEN '%s event of "%s" fits several clients, and so has none.'
                            ELSE '%s events of "%s" fit several clients, and so have none.' END,
              count(*), coalesce(w.name, workflow_id)),
       'Add a reference to the rule''s key, such as the order''s number, or give the workflow a client.',
       '', array_agg(DISTINCT lead_key) FILTER (WHERE lead_key NOT LIKE '%[erased %')
FROM puller._placements JOIN puller._workflows w USING (source, workflow_id)
WHERE is_client_in_doubt AND rule_set = (SELECT id FROM puller._shown_rule_set)
GROUP BY source, workflow_id, w.name
UNION ALL
-- A sub-workflow may well have several clients' tags. It has the client of its caller.
SELECT 'rule_broken', source, 'client of ' || workflow_id, coalesce(w.defined_at, 'epoch'),
       format('"%s" belongs to several clients (%s), and so has none.', coalesce(w.name, workflow_id),
              array_to_string(clients, ', ')),
       'Remove all but one client''s tag in n8n, or give the workflow''s id in one [[client]].', '', NULL
FROM puller._claimed_workflows c JOIN puller._workflows w USING (source, workflow_id)
WHERE rule_set = (SELECT id FROM puller._shown_rule_set) AND cardinality(clients) > 1
  AND (source, workflow_id) NOT IN (SELECT source, workflow_id FROM puller._call_paths)
UNION ALL
SELECT 'rule_broken', source, 'callers of ' || workflow_id, coalesce(w.defined_at, 'epoch'),
       format('"%s" belongs to %s, and was called for %s. Those runs belong to the caller, and no client sees their payloads.',
              coalesce(w.name, workflow_id), own.client, string_agg(DISTINCT run.client, ', ' ORDER BY run.client)),
       'If clients share this workflow, take its client away. If not, mend the workflow that calls it, and dismiss this.',
       '', NULL
FROM puller._workflow_clients own JOIN puller._clients_shown run USING (source, workflow_id)
JOIN puller._workflows w USING (source, workflow_id)
WHERE run.client <> own.client GROUP BY source, workflow_id, w.name, w.defined_at, own.client;

-- What `rules try` shows besides the public views.
CREATE FUNCTION puller._get_trial_results() RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'events_by_rule', (
            SELECT coalesce(json_object_agg(rule_id, count), '{}') FROM (
                SELECT rule_id, count(*) FROM puller._lead_events
                WHERE position IS NULL AND state = 'counted' AND rule_id = ANY (s.rule_ids) GROUP BY 1) counts),
        'totals', ARRAY(
            SELECT json_build_array(buyer, count(*) FILTER (WHERE kind = 'sale'),
                                    count(*) FILTER (WHERE kind = 'refund'), sum(amount)::text)
            FROM puller._entries WHERE rule_set = s.id GROUP BY buyer ORDER BY buyer),
        'alarms', ARRAY(SELECT to_json(a) FROM puller._user_alarms a ORDER BY subject),
        'troubles', ARRAY(SELECT summary FROM puller._lead_alarms WHERE kind = 'rule_broken' ORDER BY 1))
    FROM puller._shown_rule_set s
$$;
