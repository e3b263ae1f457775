"""Families and boxes on which the guarantees are tried."""

#: With the exponent of the separation.
SEPARATIONS = [
    ("poisson", {"rate": (0, 5)}, 2),
    ("laplace(location=0)", {"scale": (0, 1)}, 4),
    ("laplace(location=0)", {"scale": (1, 2)}, 2),
    ("gaussian", {"mean": (-2, 2), "variance": (0.5, 3)}, 2),
    ("gamma", {"shape": (1, 4), "scale": (0.5, 2)}, 2),
    ("negative_binomial", {"size": (1, 4), "odds": (0.5, 2)}, 2),
]

#: With the true member.
REGIONS = [
    ("poisson", {"rate": 2}, {"rate": (0, 5)}),
    ("gaussian", {"mean": 1, "variance": 2}, {"mean": (-2, 2), "variance": (0.5, 3)}),
    ("negative_binomial", {"size": 2, "odds": 1}, {"size": (1, 4), "odds": (0.5, 2)}),
    (
        "mixture(poisson, k=2)",
        {"weight_1": 0.4, "rate_1": 1, "rate_2": 6},
        {"weight_1": (0.1, 0.9), "rate_1": (0, 3), "rate_2": (4, 9)},
    ),
]
