-- What \d+ shows for the public views.

COMMENT ON VIEW puller.sources IS 'The n8n instances that are, or were, pulled.';
COMMENT ON COLUMN puller.sources.source IS 'The name given to source add.';
COMMENT ON COLUMN puller.sources.url IS 'Where links point. Requests go to the URL sealed with the key.';
COMMENT ON COLUMN puller.sources.added_at IS 'When it was first added.';
COMMENT ON COLUMN puller.sources.removed_at IS 'When it was removed. Its data stays.';
COMMENT ON COLUMN puller.sources.succeeded_at IS 'The end of its last successful tick.';
COMMENT ON COLUMN puller.sources.error IS 'Why its last tick failed, if it did.';
COMMENT ON COLUMN puller.sources.key_expires_at IS 'The expiry in its key, if there is one.';

COMMENT ON VIEW puller.workflows IS 'Workflows, as last seen.';
COMMENT ON COLUMN puller.workflows.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.workflows.workflow_id IS 'n8n''s id.';
COMMENT ON COLUMN puller.workflows.name IS 'Its latest name.';
COMMENT ON COLUMN puller.workflows.active IS 'Null when the key may not list workflows.';
COMMENT ON COLUMN puller.workflows.nodes IS 'The names of its nodes.';
COMMENT ON COLUMN puller.workflows.last_run_at IS 'The latest start of a stored execution, editor runs aside.';

COMMENT ON VIEW puller.executions IS 'The archive: every ended execution, and the latest snapshot of each waiting one.';
COMMENT ON COLUMN puller.executions.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.executions.execution_id IS 'n8n''s id. A restored n8n can issue one twice.';
COMMENT ON COLUMN puller.executions.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.executions.workflow_name IS 'The workflow''s latest name.';
COMMENT ON COLUMN puller.executions.status IS 'success, error, canceled, crashed, or waiting.';
COMMENT ON COLUMN puller.executions.mode IS 'How it started: webhook, trigger, integrated, retry, manual and so on.';
COMMENT ON COLUMN puller.executions.started_at IS 'Null if it was cancelled in the queue.';
COMMENT ON COLUMN puller.executions.stopped_at IS 'When it ended, or began to wait.';
COMMENT ON COLUMN puller.executions.error_node IS 'The node that failed.';
COMMENT ON COLUMN puller.executions.error_message IS 'The message of its error.';
COMMENT ON COLUMN puller.executions.payload IS 'n8n''s answer, without secrets. Node output is under data.resultData.runData.';
COMMENT ON COLUMN puller.executions.url IS 'Its page in n8n, while n8n keeps it.';
COMMENT ON COLUMN puller.executions.retry_of IS 'The execution that it retries.';
COMMENT ON COLUMN puller.executions.payload_missing IS 'Null, a reason from puller.gaps, or expired.';
COMMENT ON COLUMN puller.executions.workflow IS 'The workflow''s definition as it ran, without secrets.';
COMMENT ON COLUMN puller.executions.stored_at IS 'When this row was written.';

COMMENT ON VIEW puller.events IS 'The append-only log. Reading position > your last never skips an event.';
COMMENT ON COLUMN puller.events.position IS 'Rises in commit order. Not every number is used.';
COMMENT ON COLUMN puller.events.source IS 'The n8n instance. Null for events about rules and erasure.';
COMMENT ON COLUMN puller.events.type IS 'execution.<status>, a rule''s event, rule.applied, rule.retired or lead.forgotten.';
COMMENT ON COLUMN puller.events.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.events.execution_id IS 'The execution that it came from.';
COMMENT ON COLUMN puller.events.lead_key IS 'The lead, if a rule made it.';
COMMENT ON COLUMN puller.events.occurred_at IS 'The end of the execution, or the start of the node run.';
COMMENT ON COLUMN puller.events.recorded_at IS 'When it was appended.';
COMMENT ON COLUMN puller.events.data IS 'For a lead: status, fields, rule, node and order.';

COMMENT ON VIEW puller.lead_events IS 'The events of today''s rules.';
COMMENT ON COLUMN puller.lead_events.position IS 'Its position in puller.events.';
COMMENT ON COLUMN puller.lead_events.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.lead_events.type IS 'The rule''s event.';
COMMENT ON COLUMN puller.lead_events.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.lead_events.execution_id IS 'The execution that it came from.';
COMMENT ON COLUMN puller.lead_events.lead_key IS 'The normalised key.';
COMMENT ON COLUMN puller.lead_events.occurred_at IS 'The start of the node run.';
COMMENT ON COLUMN puller.lead_events.recorded_at IS 'When it was appended.';
COMMENT ON COLUMN puller.lead_events.data IS 'status, fields, rule, node and order. Sort by occurred_at, execution_id, data -> ''order''.';

COMMENT ON VIEW puller.leads IS 'One row a lead, computed from puller.lead_events.';
COMMENT ON COLUMN puller.leads.lead_key IS 'The normalised email, phone or text. It spans all sources.';
COMMENT ON COLUMN puller.leads.status IS 'From the latest event that sets one, or new.';
COMMENT ON COLUMN puller.leads.fields IS 'Each from the latest event that sets it.';
COMMENT ON COLUMN puller.leads.first_seen_at IS 'The time of its earliest event.';
COMMENT ON COLUMN puller.leads.last_event_at IS 'The time of its latest event.';

COMMENT ON VIEW puller.pull_state IS 'How far each workflow has been pulled.';
COMMENT ON COLUMN puller.pull_state.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.pull_state.workflow_id IS 'n8n''s id of the workflow.';
COMMENT ON COLUMN puller.pull_state.watermark IS 'The newest id really processed. It is never a reason to skip an id.';
COMMENT ON COLUMN puller.pull_state.open_ids IS 'Executions that are queued, running or waiting.';
COMMENT ON COLUMN puller.pull_state.capped IS 'The last tick left ended executions for the next.';
COMMENT ON COLUMN puller.pull_state.backlog IS 'Ended executions still to fetch.';
COMMENT ON COLUMN puller.pull_state.workflow_name IS 'The workflow''s latest name.';

COMMENT ON VIEW puller.pulls IS 'One row a tick or backfill, kept for 30 days.';
COMMENT ON COLUMN puller.pulls.id IS 'Rises with time.';
COMMENT ON COLUMN puller.pulls.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.pulls.kind IS 'tick or backfill.';
COMMENT ON COLUMN puller.pulls.started_at IS 'When it began.';
COMMENT ON COLUMN puller.pulls.finished_at IS 'When it ended, or was found to be interrupted.';
COMMENT ON COLUMN puller.pulls.duration IS 'Null while it runs, and if it was interrupted.';
COMMENT ON COLUMN puller.pulls.outcome IS 'running, ok, failed, skipped or interrupted.';
COMMENT ON COLUMN puller.pulls.requests IS 'Requests sent to n8n.';
COMMENT ON COLUMN puller.pulls.executions_fetched IS 'Executions offered to the store.';
COMMENT ON COLUMN puller.pulls.events_written IS 'Events that were new.';
COMMENT ON COLUMN puller.pulls.error IS 'Why it failed.';

COMMENT ON VIEW puller.tick_stats IS 'How long the last 2,000 successful ticks took.';
COMMENT ON COLUMN puller.tick_stats.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.tick_stats.samples IS 'Ticks counted. silent_after = auto needs 100.';
COMMENT ON COLUMN puller.tick_stats.p50 IS 'The median.';
COMMENT ON COLUMN puller.tick_stats.p95 IS 'The 95th percentile.';
COMMENT ON COLUMN puller.tick_stats.p99 IS 'The 99th percentile.';
COMMENT ON COLUMN puller.tick_stats.suggested_silent_after IS 'p99 plus one interval of five minutes.';

COMMENT ON VIEW puller.gaps IS 'Ids that the store does not hold in full, and why. A gap closes if the execution turns up.';
COMMENT ON COLUMN puller.gaps.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.gaps.first_id IS 'The first id of the gap.';
COMMENT ON COLUMN puller.gaps.last_id IS 'The last id of the gap.';
COMMENT ON COLUMN puller.gaps.reason IS 'not_listed_yet, never_visible, gone, unreadable, withheld, redacted, too_large or too_deep.';
COMMENT ON COLUMN puller.gaps.workflow_id IS 'The workflow, if we know it.';
COMMENT ON COLUMN puller.gaps.detail IS 'The reason in words.';
COMMENT ON COLUMN puller.gaps.next_step IS 'What you can do.';

COMMENT ON VIEW puller.needs_you IS 'What a person must act on. Empty when all is well.';
COMMENT ON COLUMN puller.needs_you.id IS 'For puller.ack. It stays the same while the alarm lasts.';
COMMENT ON COLUMN puller.needs_you.kind IS 'Such as puller_silent or execution_failed.';
COMMENT ON COLUMN puller.needs_you.severity IS 'critical or warning.';
COMMENT ON COLUMN puller.needs_you.source IS 'The n8n instance, if it concerns one.';
COMMENT ON COLUMN puller.needs_you.since IS 'When the trouble began.';
COMMENT ON COLUMN puller.needs_you.summary IS 'What is wrong.';
COMMENT ON COLUMN puller.needs_you.next_step IS 'What to do.';
COMMENT ON COLUMN puller.needs_you.detail IS 'The latest error. It may quote a lead, so alerts leave it out.';

COMMENT ON VIEW puller.settings IS 'Settings. Change them with: puller config set NAME VALUE';
COMMENT ON COLUMN puller.settings.name IS 'The setting.';
COMMENT ON COLUMN puller.settings.value IS 'Its value. A secret shows only whether it is set.';
COMMENT ON COLUMN puller.settings.default_value IS 'Its value when it is not set.';
COMMENT ON COLUMN puller.settings.meaning IS 'What it does.';

COMMENT ON FUNCTION puller.ack IS 'Dismisses a row of puller.needs_you until it happens again.';
