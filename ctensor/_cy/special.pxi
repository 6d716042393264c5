# The error and gamma functions, and gelu.
