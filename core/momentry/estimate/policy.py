"""How hard the search tries. A value that one file alone uses may stand there instead.

Words in brackets, such as "small fits", name the section of docs/performance.md that set a value.
Work is counted in log densities: one for each lane, component and row.
"""

#: Newton's method takes a Hessian in all parameters at once, which is too slow past this many.
MOST_PARAMETERS = 400

#: A matrix product does about so many multiplications in the time of one log density.
PRODUCTS_PER_DENSITY = 60

# Which rows are searched

#: Cells of the coarse sample on which starts race, for each component and at least (awkward
#: samples).
COARSE_CELLS_PER_COMPONENT, LEAST_COARSE_CELLS = 20, 48
#: A middle sample has this many times the cells; its maximum is within 10⁻³ of the rows' own.
MIDDLE_FINENESS = 8
#: One component with a moment start in closed form climbs directly on up to so many points.
DIRECT_POINTS = 2000
#: A summary may move the log-likelihood by this much before the rows are read again.
SUMMARY_TOLERANCE = 3e-3
#: Starts in several columns race on so many rows, or more if there are few for each unknown mean.
SEARCH_ROWS, SEARCH_ROWS_PER_MEAN = 8000, 25
#: On more rows, an anchor's fit whose classes overlap is checked by a race on so many.
SECOND_OPINION_ROWS = 2500
#: The anchor is sought, and moves are tried, on at most so many rows (high dimensions).
ANCHOR_ROWS = 200_000
#: Moves on more rows than are searched are proposed from so many, or so many for each column.
PROPOSAL_ROWS, PROPOSAL_ROWS_PER_COLUMN = 12_000, 400
#: The latter are copied twice, so they are at most this share of the rows.
PROPOSAL_SHARE = 0.3

# How many starts

#: Moments are tried as starts from so many rows on; below, they are mostly noise (small fits).
MOMENT_START_ROWS = 2000
#: Past so many parameters the moment equations are too ill-conditioned to give a start.
MOMENT_START_PARAMETERS = 12
#: Starts, and moves in each round, for each component: in one column and in several (small fits).
STARTS_PER_COMPONENT, STARTS_PER_COMPONENT_IN_SEVERAL = 5, 10
#: Where EM's steps are not exact, a race says less, and has this many times the lanes and
#: finalists.
INEXACT_FACTOR = 2
#: The fewest and the most lanes in a race; between them, as many as one step's work allows.
LEAST_LANES, MOST_LANES, WORK_PER_STEP = 4, 64, 1.5e6
#: A search that ends on a spike is repeated with this many times the lanes (awkward samples).
RESCUE_FACTOR = 3
#: The most lanes in a search that only supports another (high dimensions).
BRIEF_LANES = 16
#: The most work for one step of a round of moves, summed over the rounds (wide products).
WORK_OF_ALL_MOVES = 3e7

# Races

#: The steps before each halving, and the share of the lanes that goes on (small fits).
RACE = ((4, 0.4), (7, 0.25))
#: Below this much work for one step of all lanes, the race has a single round (small fits).
WORK_WORTH_HALVING, SHORT_RACE = 2e4, ((8, 0.5),)
#: So many lanes are taken to convergence, with few rows and with many (one dimension).
FINALISTS, FINALISTS_WITH_MANY_ROWS = 4, 10
#: Lanes are one maximum if their fitted densities are this close, in log-likelihood.
SAME_MAXIMUM = 0.1
#: A round of moves must raise the log-likelihood by this much to earn another.
LEAST_GAIN = 1.0
#: A leader that gains less than this on the way to its maximum has had its moves already.
SAME_BASIN = 3.0
#: In several columns, the gain at which a lane rests is one for each so many rows.
ROWS_PER_GAIN = 500
#: Moves may be left out if this share of the starts has come to one maximum (one dimension).
QUORUM = 0.5
#: A further component that would gain less than this is fitting noise (one dimension).
NOISE_RISE = 8.0
#: Maxima within this of the best, and this much more for each row, go on to a finer sample.
CONTENDER_GAP, CONTENDER_GAP_PER_ROW = 5.0, 1e-4
#: With more parameters than this, Newton's steps cost so much that EM goes on for longer first.
CHEAP_NEWTON_PARAMETERS = 20

# Covariance structures (clustering)

#: Their starts race on so many values, or on so many rows for each class if that is more.
STRUCTURE_SEARCH_VALUES, STRUCTURE_SEARCH_ROWS_PER_CLASS = 120_000, 300
#: The most lanes under one structure, which also starts from all those nested in it.
STRUCTURE_LANES = 32
#: In more columns, with more rows than are searched, nested structures are not searched first.
NESTED_SEARCH_COLUMNS = 16
#: Whitened rows give starts if there are so many for each column.
WHITENING_ROWS = 3
#: The last climb rests at a gain in log-likelihood of this times its change, for each row.
GAIN_PER_ROW = 1e-2
#: A collapse that has hardly begun has gained less log-likelihood than this.
EARLY_COLLAPSE_GAIN = 10.0
#: In a sweep, each size races so many partitions, and so many cuts of the best fit below it.
SWEEP_STARTS, SWEEP_DIVISIONS = 7, 3
#: The steps before each halving there, and the lanes of each structure that go on.
SWEEP_RACE = ((3, 3), (4, 1))
#: All structures then start again from the classes of so many of the best.
SWEEP_EXCHANGED = 3
#: So many leaders get the full search, if their BIC is within this of the best, and this much more
#: for each row. As leaders change, there are at most so many such searches.
SWEEP_CONTENDERS, SWEEP_MARGIN, SWEEP_MARGIN_PER_ROW, SWEEP_SEARCHES = 5, 30.0, 0.02, 8

# When rows speak against a fit

#: A fit is poor below this p-value.
POOR_FIT = 1e-4
#: On all the rows each model gets this much work, before those still close are finished.
SWEEP_WORK_ON_ALL_ROWS = 5e6

# When a component is not regular

#: A continuous component on fewer rows is a spike. In d columns the least is 2·(d + 1).
FEWEST_ROWS = 2.5
#: So is one of under so many rows that is so many times narrower than all the data.
THIN_ROWS, THIN_RATIO = 20, 50
#: A class is small below so many rows, or d + 1, if it also has under this share of an even split.
SMALL_CLASS_ROWS, SMALL_CLASS_SHARE = 5, 0.2
#: A component of fewer rows than this has no weight.
EMPTY_ROWS = 1e-2
#: Moments that come without their sample size are judged as if of so many rows.
ASSUMED_ROWS = 1e6
#: Fractional frequencies are scaled for the search until the least is 1, or their mean is this.
MOST_MEAN_FREQUENCY = 100

# What a result keeps and computes unasked

#: Rows in several columns are kept, for profiles and alternatives, up to so many values.
KEPT_VALUES = 300_000
#: The most alternatives.
ALTERNATIVES = 5
#: The most rivals that are kept for them, as some prove to be spikes or repeats.
RIVALS = 2 * ALTERNATIVES
#: EM on a resample rests at this change; for Gaussians, it takes at most so many steps.
RESAMPLE_CHANGE, RESAMPLE_STEPS = 1e-6, 200
#: Classes overlap if rows belong to theirs with less than this probability, on average.
CLEAR_CLASSES = 0.99
#: Profiles replace Wald's intervals unasked if lanes · parameters² · records is below this.
UNASKED_PROFILE_WORK = 5e8
#: A quantile's interval follows the likelihood if records · parameters² is below this; beyond,
#: the likelihood is as good as quadratic.
DERIVED_PROFILE_WORK = 2e5
#: The moment equations are solved in full up to this order and this many unknowns.
SOLVED_ORDER, SOLVED_PARAMETERS = 40, 120
