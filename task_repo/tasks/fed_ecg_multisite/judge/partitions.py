"""Simulated hospitals: the same training recordings, pooled or dealt out again."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public.federation import Rows
from public.sites import Site
from runtime.faults import Fault

SEED = 0


def _dirichlet(
    labels: NDArray[Any], hospitals: int, alpha: float, random: np.random.RandomState
) -> NDArray[Any]:
    """Label skew as in Hsu et al. (2019). A recording with several labels goes by its rarest."""
    rarest = np.where(labels, labels.sum(0), np.inf).argmin(1)
    chances = random.dirichlet(np.full(hospitals, alpha), labels.shape[1])
    return np.array([random.choice(hospitals, p=chances[label]) for label in rarest])


def deal(sites: Sequence[Site], options: dict[str, Any]) -> dict[str, Rows]:
    kind, random = options["partition"], np.random.RandomState(SEED)  # its stream never changes
    rows = [(site, row) for site in sites for row in range(len(site.labels))]
    if kind == "pooled":
        return {"pooled": rows}
    if kind == "iid":  # at the natural sizes, so that only the mix of cases changes
        owners = random.permutation(np.repeat(range(len(sites)), [len(site.labels) for site in sites]))
    elif kind == "dirichlet":
        owners = _dirichlet(np.concatenate([s.labels for s in sites]), len(sites), options["alpha"], random)
    else:
        raise Fault(f"task.yaml names the partition {kind!r}. Use pooled, iid or dirichlet.")
    return {f"{kind}_{n}": [rows[row] for row in np.flatnonzero(owners == n)] for n in np.unique(owners)}
