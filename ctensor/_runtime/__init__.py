"""The switches of the process and of a thread: targets, threads and numerics."""

from ctensor._runtime import thread_count, threadpools  # noqa: F401
