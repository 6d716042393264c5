"""Just enough of `torch.backends` for scripts that ask for a device, or configure one in case it is there."""

from ctensor.backends import cuda as cuda, cudnn as cudnn, mps as mps
