"""How hard the searches on many samples try."""

# The brief search on many resamples at once (comparisons)

#: Its starts for each component, and the steps that they take before the best one goes on.
BRIEF_STARTS_PER_COMPONENT, BRIEF_STEPS = 3, 3
#: It ends within about this much log-likelihood of a maximum.
BRIEF_TOLERANCE = 0.01
#: In it, and where groups are lanes, a start has at least this share of the data's variance, and
#: every class keeps this share of every row, so that none is empty.
BRIEF_VARIANCE, BRIEF_LEAK = 1e-6, 1e-9

# Groups as lanes (many groups)

#: A group with more records than this is fitted alone, through its histogram.
GROUP_RECORDS = 8192
#: A mixture's starts race on so many quantiles for each component, are so many for each, and take
#: so many steps.
GROUP_QUANTILES_PER_COMPONENT, GROUP_STARTS_PER_COMPONENT, GROUP_STEPS = 16, 3, 6
#: A start goes on beside the leader if it is within this of it, and this far from it in shape.
GROUP_GAP, GROUP_OTHER_SHAPE = 10.0, 1.0
#: A group is searched alone if it has another maximum within this of its best, or if merging two
#: of its components would lose less than this: a bump on noise can gain as much.
GROUP_TIE, GROUP_CLEAR_GAIN = 3.0, 10.0
#: Components are plain to see if that would lose this much.
GROUP_PLAIN_GAIN = 20.0
#: A group is also searched alone with a class of fewer rows than this.
GROUP_CLASS_ROWS = 20
