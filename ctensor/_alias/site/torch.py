"""What `import torch` finds in a child of a process that has the alias. It puts the alias in its own place."""

import sys

from ctensor._alias import install

del sys.modules["torch"]
install()
