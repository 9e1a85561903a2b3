CREATE OR REPLACE VIEW puller.unindexed AS
SELECT id FROM puller._unindexed;

COMMENT ON VIEW puller.unindexed IS 'The executions that puller.search does not cover yet. Empty after a pull, unless it is catching up.';
COMMENT ON COLUMN puller.unindexed.id IS 'In puller.executions.';
