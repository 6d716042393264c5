"""Import this first, and `import torch` gives ctensor, in this process and in those that it starts."""

from ctensor._alias import install as _install

_install()
