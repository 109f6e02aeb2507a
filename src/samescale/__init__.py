"""Put different forms of a test on one scale, and carry the pass mark over.

Names are imported when first used, so that the command line starts without the numerical libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samescale._version import __version__
from samescale.errors import ReplayError, SamescaleError

if TYPE_CHECKING:
    from samescale import crm, delta, irt, rasch, traditional
    from samescale.data.responses import Responses
    from samescale.workflows.analyze import analyze
    from samescale.workflows.assemble import assemble
    from samescale.workflows.bank.job import Bank
    from samescale.workflows.calibrate import calibrate
    from samescale.workflows.convert import convert, form_conversion
    from samescale.workflows.equate.job import equate
    from samescale.workflows.inputs import read_model, read_responses
    from samescale.workflows.link.job import link, link_constants
    from samescale.workflows.passmark.job import passmark
    from samescale.workflows.replay.job import replay
    from samescale.workflows.result import Result
    from samescale.workflows.score import score
    from samescale.workflows.simulate import simulate

__all__ = [
    "Bank",
    "ReplayError",
    "Responses",
    "Result",
    "SamescaleError",
    "__version__",
    "analyze",
    "assemble",
    "calibrate",
    "convert",
    "crm",
    "delta",
    "equate",
    "form_conversion",
    "irt",
    "link",
    "link_constants",
    "passmark",
    "rasch",
    "read_model",
    "read_responses",
    "replay",
    "score",
    "simulate",
    "traditional",
]

_MODULES = ("crm", "delta", "irt", "rasch", "traditional")
_HOMES = {
    "Bank": "workflows.bank.job",
    "Responses": "data.responses",
    "Result": "workflows.result",
    "analyze": "workflows.analyze",
    "assemble": "workflows.assemble",
    "calibrate": "workflows.calibrate",
    "convert": "workflows.convert",
    "equate": "workflows.equate.job",
    "form_conversion": "workflows.convert",
    "link": "workflows.link.job",
    "link_constants": "workflows.link.job",
    "passmark": "workflows.passmark.job",
    "read_model": "workflows.inputs",
    "read_responses": "workflows.inputs",
    "replay": "workflows.replay.job",
    "score": "workflows.score",
    "simulate": "workflows.simulate",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"samescale.{name}")
    if name in _HOMES:
        return getattr(import_module(f"samescale.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'samescale' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
