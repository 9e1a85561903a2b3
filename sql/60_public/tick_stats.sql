CREATE OR REPLACE VIEW puller.tick_stats AS
SELECT source, samples, p50, p95, p99, suggested_silent_after FROM puller._tick_stats;

COMMENT ON VIEW puller.tick_stats IS 'How long the last 2,000 successful ticks took.';
COMMENT ON COLUMN puller.tick_stats.source IS 'The n8n instance.';
COMMENT ON COLUMN puller.tick_stats.samples IS 'Ticks counted. silent_after = auto needs 100.';
COMMENT ON COLUMN puller.tick_stats.p50 IS 'The median.';
COMMENT ON COLUMN puller.tick_stats.p95 IS 'The 95th percentile.';
COMMENT ON COLUMN puller.tick_stats.p99 IS 'The 99th percentile.';
COMMENT ON COLUMN puller.tick_stats.suggested_silent_after IS 'p99 plus one interval of five minutes.';
