"""Loads the RCCL at argv[1] privately, and makes a group and a call that fails."""

import ctypes
import os
import sys

rccl = ctypes.CDLL(sys.argv[1], os.RTLD_LOCAL | os.RTLD_DEEPBIND)
print(rccl.ncclGroupStart(), rccl.ncclGroupEnd(), rccl.ncclGroupEnd())
