from fastlvq._kernels.lvq_f64 import *  # noqa: F403
