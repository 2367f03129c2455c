"""The optimiser, as a formula."""

from tondo.kernels.elementary import Real, Reals, sqrt, where


def adam(gradient: Real, first: Real, second: Real, betas: Reals) -> Reals:
    """The direction to step against, and the new moments. The caller folds bias correction into the rate."""
    gradient = where(abs(gradient) < 1e15, gradient, 0.0)  # one NaN would stay in the moments for ever
    # The tiny terms stand in for epsilon, and keep idle moments clear of slow subnormal numbers.
    first = betas[0] * first + ((1.0 - betas[0]) * gradient + 1e-30)
    second = betas[1] * second + ((1.0 - betas[1]) * gradient * gradient + 1e-33)
    return first / sqrt(second), first, second
