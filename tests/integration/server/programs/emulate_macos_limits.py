"""As sitecustomize: the soft descriptor limit is 256, and the hard limit is reported as infinite but is 10,240."""

import resource

limits = [256, resource.RLIM_INFINITY]


def set_limits(_, new_limits):
    if not 0 <= new_limits[0] <= 10_240:
        raise ValueError("current limit exceeds maximum limit")
    limits[:] = new_limits


resource.getrlimit = lambda _: tuple(limits)
resource.setrlimit = set_limits
