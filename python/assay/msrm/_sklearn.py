"""What the estimators take from scikit-learn where it is installed, or else have of their own."""

import copy
import inspect
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

__all__ = ["BaseEstimator", "ConvergenceWarning", "NotFittedError", "clone"]

if not TYPE_CHECKING and find_spec("sklearn"):
    from sklearn.base import BaseEstimator, clone
    from sklearn.exceptions import ConvergenceWarning, NotFittedError
else:

    class ConvergenceWarning(UserWarning):
        """A fit ended before it settled."""

    class NotFittedError(ValueError, AttributeError):
        """A model was used before it was fitted."""

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]:
            return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

        def set_params(self, **params: Any) -> Self:
            if unknown := sorted(params.keys() - self.get_params().keys()):
                raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}.")
            vars(self).update(params)
            return self

        def __repr__(self) -> str:
            defaults = inspect.signature(type(self)).parameters
            changed = (
                f"{name}={value!r}"
                for name, value in self.get_params().items()
                if repr(value) != repr(defaults[name].default)
            )
            return f"{type(self).__name__}({', '.join(changed)})"

    def clone(estimator: Any) -> Any:
        return type(estimator)(**copy.deepcopy(estimator.get_params()))
