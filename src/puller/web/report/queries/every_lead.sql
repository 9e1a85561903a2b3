-- From the whole log: an error may quote a value since replaced, or a lead of a retired rule.
SELECT DISTINCT lead_key, data -> 'fields' AS fields FROM puller.events WHERE lead_key IS NOT NULL
