"""Polarising film on every lamp, and a crossed filter on every lens."""

import numpy as np

# Each sheet passes about 45% of unpolarised light, and paint depolarises what the first let through.
THROUGH_BOTH = np.array([0.21, 0.20, 0.19], np.float32)  # red, green and blue: film is slightly warm
LEAK = 0.03  # of a highlight, against the paint beside it: no sheet is perfect, or exactly crossed
PARALLEL_GLOSS = 2.0  # a parallel filter passes all of a highlight, and half of what paint returns
LONGER_EXPOSURE = 4.0
