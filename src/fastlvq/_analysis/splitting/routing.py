"""Handing groups and weights to the parts of an estimator that take them."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fastlvq._core.checks import Array


def fit(
    estimator: Any, X: Any, y: Any, groups: Array | None = None, weights: Array | None = None
) -> Any:
    with routed(estimator, groups, weights) as params:
        return estimator.fit(X, y, **params)


@contextlib.contextmanager
def routed(
    estimator: Any, groups: Array | None, weights: Array | None = None
) -> Iterator[dict[str, Any]]:
    """Yields the keywords of a fit: those of the groups and the weights that any part asks for."""
    given = {"groups": groups, "sample_weight": weights}
    given = {name: values for name, values in given.items() if values is not None}
    if given:
        with config_context(enable_metadata_routing=True):
            asked = {name: given[name] for name in _asked_for(estimator, list(given))}
            takes_weights = weights is not None and has_fit_parameter(estimator, "sample_weight")
            direct = {"sample_weight": weights} if takes_weights else {}
            if asked:
                yield asked | direct
                return
        given = direct
    yield given


def _asked_for(estimator: Any, names: list[str]) -> set[str]:
    try:
        return get_routing_for_object(estimator).consumes("fit", names)
    except NotImplementedError:  # As AdaBoost answers.
        return set()


def requesting_weights(estimator: Any) -> None:
    """Let every part that can take weights ask for them. The model itself must be able to."""
    _require_weights(estimator)
    with config_context(enable_metadata_routing=True):
        parts = list(estimator.get_params().values())
        for part in [estimator, *parts]:
            if isinstance(getattr(part, "scoring", None), str) and hasattr(part, "refit"):
                part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
        for part in parts:
            for method in ("fit", "score"):
                with contextlib.suppress(AttributeError, TypeError):  # It takes no weights there.
                    getattr(part, f"set_{method}_request")(sample_weight=True)


def _require_weights(model: Any) -> None:
    """A pipeline, a search or another wrapper passes them on to the model within."""
    if has_fit_parameter(model, "sample_weight") or isinstance(model, FrozenEstimator):
        return
    within = getattr(model, "estimator", getattr(model, "regressor", None))
    within = model.steps[-1][1] if isinstance(model, Pipeline) else within
    if within is None or inspect.getfullargspec(inspect.unwrap(model.fit)).varkw is None:
        raise ValueError(f"sample_weight is given, but {type(model).__name__}.fit takes none.")
    _require_weights(within)
