"""The tree's benchmark with our kernels limited to AVX2, as many processors are."""

import os
import platform
import subprocess
import sys

if __name__ == "__main__" and platform.machine() in ("x86_64", "AMD64"):
    limited = {"NUMBA_CPU_NAME": "skylake", "NUMBA_CPU_FEATURES": ""}
    sys.exit(subprocess.call([sys.executable, "-m", "benchmarks.tree"], env=os.environ | limited))
