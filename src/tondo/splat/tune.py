V = {}


def T(name, default):
    return V.get(name, default)
