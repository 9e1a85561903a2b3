SELECT lead_key, status, fields, last_event_at FROM puller.leads
ORDER BY last_event_at DESC, lead_key LIMIT %(most)s
