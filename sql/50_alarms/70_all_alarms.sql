-- Every alarm, dismissed or not.
--   id       stays the same while the alarm lasts
--   detail   and lead_keys alone may quote an execution's data, so alerts leave them out
--   newest   rises when the same thing happens again. Null for an alarm about a state.
--   alarm    the group of incidents behind it, if it has one
--   error    for the others, the message whose kind is worth a new alert
CREATE VIEW puller._all_alarms AS
SELECT a.*, k.severity, k.can_be_dismissed FROM (
    SELECT left(md5(concat_ws(' ', kind, source, subject)), 8) AS id, kind, source, since, summary,
           next_step, detail, newest, NULL::uuid AS alarm, error, lead_keys
    FROM (
        SELECT kind, source, subject, since, summary, next_step, detail, NULL::bigint AS newest, error,
               NULL::text[] AS lead_keys
        FROM puller._source_alarms
        UNION ALL
        SELECT kind, source, subject, since, summary, next_step, NULL, NULL, NULL, NULL
        FROM puller._workflow_alarms
        UNION ALL
        SELECT kind, NULL, subject, since, summary, next_step, detail, newest, NULL, lead_keys
        FROM puller._user_alarms
    ) states
    UNION ALL
    SELECT left(alarm::text, 8), kind, source, since, summary, next_step, detail, newest, alarm, NULL,
           lead_keys
    FROM puller._incident_alarms
) a JOIN puller._alarm_kinds k USING (kind);

CREATE VIEW puller._mutes_in_force AS
SELECT * FROM (SELECT DISTINCT ON (alarm_id) * FROM puller._mutes ORDER BY alarm_id, id DESC) latest
WHERE until > statement_timestamp();

CREATE VIEW puller._open_alarms AS
SELECT a.*, (SELECT until FROM puller._mutes_in_force WHERE alarm_id = a.id) AS muted_until
FROM puller._all_alarms a WHERE NOT EXISTS (
    SELECT FROM puller._dismissals d
    WHERE d.alarm_id = a.id AND (a.newest <= d.newest OR (a.since, a.summary) = (d.since, d.summary)));
