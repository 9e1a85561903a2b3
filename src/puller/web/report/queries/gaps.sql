-- A detail is the meaning of its reason, and then a note in brackets about that one gap.
SELECT reason, sum(last_id - first_id + 1)::bigint AS ids,
       min(split_part(detail, ' (', 1)) AS meaning, min(next_step) AS next_step
FROM puller.gaps GROUP BY reason ORDER BY ids DESC, reason
