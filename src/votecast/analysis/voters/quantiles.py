"""How many standard errors a 95% interval reaches."""

from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))


def student_quantile(freedom: float) -> float:
    """What stands for Z when the standard error is itself an estimate."""
    return float(stdtrit(freedom, 0.975))
