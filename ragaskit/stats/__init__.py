"""The statistics: arrays in, numbers out. Scores are on the scale 0 to 1, and NaN is missing."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

ALPHA = 0.05
Z = 1.959963984540054
# RAGAS writes 0.9999999999 for 1, and people round to four decimals when they save.
TOLERANCE = 1e-4
