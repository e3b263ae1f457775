"""A ranking as a record."""

from collections.abc import Callable

from momentry.estimate.criteria import CRITERIA
from momentry.model.family import Family
from momentry.report.ranking import LeftOut, Ranking
from momentry.report.result import Fit
from momentry.report.storage.records import Record, as_json, optional

#: The format has had this kind since version 4.
VERSION = 4


def ranking_record(
    ranking: Ranking, of_fit: Callable[[Fit], Record], of_family: Callable[[Family], Record]
) -> Record:
    """A fit behind the winner leaves out the fields in which it agrees with that one."""
    winner = as_json(of_fit(ranking[0]))

    def behind(fit: Fit) -> Record:
        return {key: own for key, own in as_json(of_fit(fit)).items() if own != winner.get(key, ())}

    return {
        "criterion": ranking.criterion,
        "taken_as": ranking.taken_as,
        "named": ranking.named,
        "floor": ranking.floor,
        "fits": [winner, *map(behind, ranking[1:])],
        "left_out": [
            of_family(family) | {"reason": reason, "fit": optional(behind, fit)}
            for family, reason, fit in ranking.left_out
        ],
    }


def read_ranking(
    record: Record, fit_of: Callable[[Record], Fit], family_of: Callable[[Record], Family]
) -> Ranking:
    def whole(own: Record) -> Fit:
        return fit_of(record["fits"][0] | own)

    if not record["fits"] or record["criterion"] not in CRITERIA:
        raise ValueError("it has no fit, or a criterion that is not known")
    return Ranking(
        map(whole, record["fits"]),
        criterion=record["criterion"],
        taken_as=str(record["taken_as"]),
        left_out=[
            LeftOut(family_of(own), str(own["reason"]), optional(whole, own["fit"]))
            for own in record["left_out"]
        ],
        named=bool(record["named"]),
        floor=float(record["floor"]),
    )
