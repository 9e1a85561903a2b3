SELECT status, count(*) FROM puller.leads GROUP BY status ORDER BY count DESC, status
