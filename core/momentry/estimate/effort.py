"""How hard a search tries, and how much work is done unasked.

Words in brackets, such as "small fits", name the section of docs/performance.md that set a value.
Work is counted in log densities: one for each lane, component and row.
"""

from dataclasses import dataclass, replace

#: Newton's method takes a Hessian in all parameters at once, which is too slow past this many.
MOST_PARAMETERS = 400
#: A matrix product does about so many multiplications in the time of one log density.
PRODUCTS_PER_DENSITY = 60
#: Rows and lanes are taken in blocks of about so many numbers, which stay in cache.
BLOCK_VALUES = 1 << 16
#: A table that only saves time is kept up to so many numbers.
TABLE_VALUES = 8_000_000

#: From so many rows on, moments are more than noise, and a coarse sample pays (small fits).
MANY_ROWS = 2000
#: Past so many columns, work that grows with their square is cut short (high dimensions).
MANY_COLUMNS = 16
#: A search that only supports another runs on so many rows (high dimensions).
FEW_ROWS = 2500
#: Starts race, and a group is a lane, on at most about so many rows.
SEARCH_ROWS = 8000
#: More rows than this add nothing to a direction or a test that is worth their time.
MOST_ROWS = 200_000
#: Where only a start is sought, so many rows stand for a sample, a class or a column.
COARSE_ROWS = 400
#: So many points give the outline of a sample in one column (awkward samples).
OUTLINE = 48
#: So many rows are enough for each unknown that a start has to find.
ROWS_PER_UNKNOWN = 25
#: The most lanes in a race, and the most work for one step of them all.
MOST_LANES, WORK_PER_STEP = 64, 1.5e6
#: The lanes of a search that only supports another, or of each component where they are cheap.
FEW_LANES = 16
#: So many of the most promising merges, directions or rows are each tried.
SHORTLIST = 3
#: Errors and profiles are worked out unasked up to this much work.
UNASKED_WORK = 5e8
#: An interval follows the likelihood unasked up to so many records times parameters squared.
FOLLOWED_WORK = 3e5
#: Below this much work, a step takes about as long for one lane as for all (small fits).
SMALL_WORK = 2e4

#: Log-likelihoods this close are taken for equal; a summary of the data may move one by as much.
NEGLIGIBLE = 3e-3
#: A gain in log-likelihood that earns a further search.
CLEAR_GAIN = 1.0
#: A maximum this far behind may yet lead on other rows, or once the leader has collapsed.
CONTENDER_GAP = 5.0
#: A further component or maximum that gains no more than this may be fitting noise.
NOISE = 10.0
#: The most steps: of an iteration that only has to come near; of a climb from near its end; of a
#: lane in a race; and of EM's last climb.
ROUGH_STEPS, NEAR_STEPS, RACE_STEPS, LAST_STEPS = 12, 30, 120, 1000
#: EM in a race rests at a change of this share of a component's width.
RACE_CHANGE = 1e-4
#: On all the rows, and on a resample, it rests at these.
FINAL_CHANGE, RESAMPLE_CHANGE = 1e-9, 1e-6

#: Rows in several columns are kept, for profiles and alternatives, up to so many values.
KEPT_VALUES = 300_000
#: The most alternatives. Twice as many rivals are kept, as some prove degenerate or repeats.
ALTERNATIVES = 5


@dataclass(frozen=True, kw_only=True)
class Effort:
    """What one search spends on its starts."""

    #: For each round of the race, its steps and the share of the starts that goes on.
    race: tuple[tuple[int, float], ...]
    #: So many leading lanes are taken to their maxima.
    finalists: int
    #: The most rounds of moves from the leader, for each component.
    rounds: float
    #: Whether the finalists are taken to their maxima before any moves are tried.
    converges_first: bool = False
    #: Without it, every start that survives the first round is followed to its end.
    rivalry: bool = True


USUAL = Effort(race=((4, 0.4), (7, 0.25)), finalists=4, rounds=2)
#: Where a round of moves costs more than taking many lanes to their maxima (one dimension).
BROAD = replace(USUAL, finalists=10, converges_first=True)
#: For a search that only supports another (high dimensions).
BRIEF = replace(USUAL, rounds=0.5)
#: A race favours lanes on their way to a collapse, so this one drops none for being behind.
PATIENT = Effort(race=((6, 1.0),), finalists=0, rounds=0, rivalry=False)


def block_rows(width: int) -> int:
    """How many rows go in a block, where each makes so many numbers."""
    return max(512, BLOCK_VALUES // width)
