"""The other ways to do each workload. Each ``with_*`` module has a function for each workload that it does."""
