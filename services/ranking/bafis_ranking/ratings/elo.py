"""Online Elo, which depends on the order of the votes."""

from bafis_ranking.ratings.battles import LEFT_POINTS, Battles
from bafis_ranking.ratings.bradley_terry import MEAN_RATING

K_FACTOR = 4


def online_elo(battles: Battles) -> dict[str, float]:
    ratings = [MEAN_RATING] * len(battles.models)
    points = LEFT_POINTS[battles.outcome].tolist()
    for left, right, won in zip(battles.left.tolist(), battles.right.tolist(), points, strict=True):
        change = K_FACTOR * (won - 1 / (1 + 10 ** ((ratings[right] - ratings[left]) / 400)))
        ratings[left] += change
        ratings[right] -= change
    return dict(zip(battles.models, ratings, strict=True))
