"""The instruction set in use: the best one, or the one named by FASTLVQ_SIMD."""

import os


cdef extern from "dispatch.h":
    int fl_supported_level()

SUPPORTED = ("baseline", "avx2", "avx512")[:fl_supported_level() + 1]
NAME = os.environ.get("FASTLVQ_SIMD") or SUPPORTED[fl_supported_level()]
if NAME not in SUPPORTED:
    raise ValueError(f"FASTLVQ_SIMD is {NAME!r}, but this CPU runs only: {', '.join(SUPPORTED)}.")
LEVEL = SUPPORTED.index(NAME)
