"""The ops that are written in Python, by topic."""
