"""The switches of the process and of a thread: targets, threads and numerics."""
