-- Lead events by the hour, and leads by status. Triggers keep them in step with their tables.

CREATE FUNCTION puller._add_to_lead_event_hours(p_changes puller._lead_event_hours[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    emptied tid[];
BEGIN
    WITH changed AS (
        INSERT INTO puller._lead_event_hours AS h (hour, rule_id, source, workflow_id, events)
        SELECT date_bin('1 hour', hour, 'epoch'), rule_id, source, workflow_id, sum(events)
        FROM unnest(p_changes) GROUP BY 1, 2, 3, 4 HAVING sum(events) <> 0
        ON CONFLICT (hour, rule_id, workflow_id, source) DO UPDATE SET events = h.events + excluded.events
        RETURNING ctid, events
    )
    SELECT array_agg(ctid) INTO emptied FROM changed WHERE events = 0;
    DELETE FROM puller._lead_event_hours WHERE ctid = ANY (emptied);
END $$;

CREATE FUNCTION puller._count_lead_events() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changes puller._lead_event_hours[] := '{}';
BEGIN
    IF TG_OP <> 'INSERT' THEN
        changes := ARRAY(SELECT (occurred_at, -1, rule_id, source, workflow_id)::puller._lead_event_hours
                         FROM before WHERE state = 'counted');
    END IF;
    IF TG_OP <> 'DELETE' THEN
        changes := changes || ARRAY(
            SELECT (occurred_at, 1, rule_id, source, workflow_id)::puller._lead_event_hours
            FROM after WHERE state = 'counted');
    END IF;
    IF changes <> '{}' THEN
        PERFORM puller._add_to_lead_event_hours(changes);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER hours_follow_inserts AFTER INSERT ON puller._lead_events
    REFERENCING NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION puller._count_lead_events();
CREATE TRIGGER hours_follow_updates AFTER UPDATE ON puller._lead_events
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION puller._count_lead_events();
CREATE TRIGGER hours_follow_deletes AFTER DELETE ON puller._lead_events
    REFERENCING OLD TABLE AS before FOR EACH STATEMENT EXECUTE FUNCTION puller._count_lead_events();

CREATE FUNCTION puller._count_leads() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changes puller._lead_totals[] := '{}';
    emptied tid[];
BEGIN
    IF TG_OP <> 'INSERT' THEN
        changes := ARRAY(SELECT (-1, rule_set, status)::puller._lead_totals FROM before);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        changes := changes || ARRAY(SELECT (1, rule_set, status)::puller._lead_totals FROM after);
    END IF;
    WITH changed AS (
        INSERT INTO puller._lead_totals AS t (rule_set, status, leads)
        SELECT rule_set, status, sum(leads) FROM unnest(changes) GROUP BY 1, 2 HAVING sum(leads) <> 0
        ON CONFLICT (rule_set, status) DO UPDATE SET leads = t.leads + excluded.leads
        RETURNING ctid, leads
    )
    SELECT array_agg(ctid) INTO emptied FROM changed WHERE leads = 0;
    DELETE FROM puller._lead_totals WHERE ctid = ANY (emptied);
    RETURN NULL;
END $$;

CREATE TRIGGER totals_follow_inserts AFTER INSERT ON puller._leads
    REFERENCING NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION puller._count_leads();
CREATE TRIGGER totals_follow_updates AFTER UPDATE ON puller._leads
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION puller._count_leads();
CREATE TRIGGER totals_follow_deletes AFTER DELETE ON puller._leads
    REFERENCING OLD TABLE AS before FOR EACH STATEMENT EXECUTE FUNCTION puller._count_leads();
