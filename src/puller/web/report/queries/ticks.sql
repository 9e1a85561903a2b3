SELECT source, started_at, duration, outcome FROM (
    SELECT *, row_number() OVER (PARTITION BY source ORDER BY id DESC) AS age
    FROM puller.pulls WHERE kind = 'tick' AND outcome IN ('ok', 'failed')
) ticks WHERE age <= %(most)s ORDER BY id
