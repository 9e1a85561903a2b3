-- It only inserts a row, so a caller who leaves the transaction open holds up nobody.
CREATE OR REPLACE FUNCTION puller.ack(id text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    alarm record;
BEGIN
    SELECT * INTO alarm FROM puller._all_alarms a WHERE a.id = lower(btrim(ack.id));
    IF NOT FOUND THEN
        RAISE EXCEPTION 'No alarm has the id "%". See the ids with: puller status', ack.id;
    ELSIF NOT alarm.can_be_dismissed THEN
        RAISE EXCEPTION '% cannot be dismissed: it clears when its cause ends. %',
            alarm.kind, alarm.next_step;
    ELSIF alarm.newest IS NULL THEN
        INSERT INTO puller._dismissals (alarm_id, since, summary) VALUES (alarm.id, alarm.since, alarm.summary);
    ELSE
        INSERT INTO puller._dismissals (alarm_id, newest) VALUES (alarm.id, alarm.newest);
    END IF;
    RETURN alarm.summary;
END $$;

COMMENT ON FUNCTION puller.ack IS 'Dismisses a row of puller.needs_you until it happens again.';
