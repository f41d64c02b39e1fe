"""One launch from its arguments to its report: joins plan, schedule and lanes."""
