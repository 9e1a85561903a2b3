SELECT type, count(*) FROM puller.events GROUP BY type ORDER BY count DESC, type
