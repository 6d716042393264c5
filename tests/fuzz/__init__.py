"""A seeded fuzzer of everything public. In tests/, run `python -m fuzz --help`."""
