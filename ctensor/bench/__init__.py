"""The ``ctensor-bench`` command: each kernel in scalar mode, in vector mode and in other libraries."""
