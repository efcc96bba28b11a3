"""What is kept of each cell.

Decay is lazy. Ages are counted in half-lives, and each bucket has an age of its own, its origin.
What is *weighed* holds Σ count · 2^(age of the count − origin). So reading a bucket takes one
factor for all its cells, and adding to it touches one cell. Weighed trials also count a
failure in a list by the weight of its place.
"""

from betabucket_server.model.arrays.grid import Layout
from betabucket_server.model.format.records import PERIOD

PLANES = 5
WEIGHED_TRIALS, WEIGHED_SUCCESSES, TRIALS, SUCCESSES, PENDING = range(PLANES)
WEIGHED = slice(WEIGHED_TRIALS, WEIGHED_SUCCESSES + 1)

# A cell's notes. The first four are weighed: its counts from before the bucket's open period, and
# what they are worth for comparing arms. The variance of a reward is 0 until one is a fraction.
NOTES = 5
EARLIER_TRIALS, EARLIER_SUCCESSES, CLOSED_TRIALS, CLOSED_SUCCESSES, VARIANCE = range(NOTES)

LAYOUT = Layout(PLANES, NOTES, PERIOD)

# A bucket's tallies lie in the same grid, so that they wait for windows just as its cells do.
# Their key is TALLY_KEY + bucket, and their column TALLY_COLUMN + 2·GROUPS·period + tally.
TALLY_KEY = 2**32
TALLY_COLUMN = 2**24
