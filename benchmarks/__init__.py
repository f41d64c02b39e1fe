"""The benchmark suite. ``python -m benchmarks --help`` lists its sections and options."""
