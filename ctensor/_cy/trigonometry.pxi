# The circular functions and their inverses.
