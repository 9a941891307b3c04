"""The experiments of the five papers, each composed from the product's own parts."""
# ruff: noqa: F401

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.papers.reproduction import PAPERS, Reproduction, reproduce

__getattr__, __dir__, __all__ = exports(
    __name__, dict.fromkeys(("PAPERS", "Reproduction", "reproduce"), "reproduction")
)
