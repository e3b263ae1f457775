"""The one way from cells of any library, or from text, to numbers or labels.

Values, weights, ends, conditions, labels and the points given to a distribution all come through
here. Nothing else knows about indexes, nulls, durations, decimals or how a number is spelt.
"""
