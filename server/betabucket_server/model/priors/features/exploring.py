"""How much of the doubt about an arm goes into its draw, which is how much it is explored.

Thompson sampling explores more than pays, and spends half of it on draws under the mean. So a draw
takes only a share of each effect's variance, and is raised by some of its standard deviations.

That alone would write off for good an arm that started badly, and with it the only evidence that
the model has left something out. So an arm's doubt also grows with the traffic that passes it by.
"""

from betabucket_server.model.arrays.compiler import inlined

OPTIMISM = 2.5  # standard deviations
WIDEST = 2.0  # the variance of a draw's log-odds tends to this
CONTEXT_SHARE, ROOT_SHARE = 0.22, 0.17
CONFOUNDED_SHARE, CONFOUNDING = 0.65, 0.03  # the most that the root's rises, and what gives half
STAKE, LEAST_WORTH = 50.0, 0.2
CURIOSITY, CURIOUS_VARIANCE = 0.8, 0.05
FEWEST_ARMS = 3.0  # Two count as three: more curiosity only doubles their regret.


@inlined
def root_share(contextual: float) -> float:
    """The filter is too sure of an arm's own effect where other terms could have taken the credit.

    `contextual` is the sum of their variances, by arm and by tag.
    """
    return ROOT_SHARE + CONFOUNDED_SHARE * contextual / (contextual + CONFOUNDING)


@inlined
def curiosity(arms: int) -> float:
    """It falls with the number of arms, since all of those that are passed over have to be paid."""
    return CURIOSITY / max(float(arms), FEWEST_ARMS) ** 3


@inlined
def doubt(
    variance: float, information: float, share: float, least_worth: float, curiosity: float
) -> float:
    """Return what an effect of this posterior variance v adds to the variance of a draw.

    `information`, I, is the precision that all arms together have gained in the effect's value.

    Doubt is worth resolving only if the value will come again, so its worth rises from the least
    to 1 with vI. The last term has no bound in I, and only the arm's own trials can shrink it. They
    hold it steady when 1/v ∝ √I, so every arm's trials in a value grow as the root of its traffic.
    """
    stake = variance * information
    worth = (stake + least_worth * STAKE) / (stake + STAKE)
    return share * worth * variance + curiosity * information * min(variance, CURIOUS_VARIANCE) ** 2
