"""The level at which the suite's statistical tests fail."""

FALSE_ALARM_RATE = 1e-3  # This is the probability that any of a family of right cases fails.


def threshold(cases=1):
    """Returns the significance level for each of several tests, by Šidák's correction."""
    return 1 - (1 - FALSE_ALARM_RATE) ** (1 / cases)
