"""Data preparation for machine learning: one recipe, fitted once, the same numbers everywhere."""

# The command starts here too, and needs none of the API. So that loads at its first use, and even `typing` waits.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from samefit import sklearn as sklearn
    from samefit import spark as spark
    from samefit import store as store
    from samefit._api import *  # noqa: F403
    from samefit._steps import *  # noqa: F403

    __version__: str
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in ("sklearn", "spark", "store"):
            return import_module(f"samefit.{name}")
        if "__all__" not in globals() and (name in ("__all__", "__version__") or not name.startswith("_")):
            modules = [import_module("samefit._api"), import_module("samefit._steps")]
            offered = {public: getattr(module, public) for module in modules for public in module.__all__}
            version = import_module("samefit._native").VERSION
            loaded = offered | {"__version__": version, "__all__": [*offered, "spark", "store"]}
            globals().update(loaded | globals())
        if name not in globals():
            raise AttributeError(f"module 'samefit' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
