"""The papers' models and their baselines, as scikit-learn regressors."""

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.models.baselines import BackPropagation as BackPropagation
    from softgauge.models.baselines import KernelELM as KernelELM
    from softgauge.models.baselines import LeastSquaresSVM as LeastSquaresSVM
    from softgauge.models.echo_state import EchoStateNetwork as EchoStateNetwork
    from softgauge.models.extreme_learning import ExtremeLearningMachine as ExtremeLearningMachine
    from softgauge.models.filtering.network import FilterNetwork as FilterNetwork
    from softgauge.models.wavelet import WaveletNetwork as WaveletNetwork

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "BackPropagation": "baselines",
        "EchoStateNetwork": "echo_state",
        "ExtremeLearningMachine": "extreme_learning",
        "FilterNetwork": "filtering.network",
        "KernelELM": "baselines",
        "LeastSquaresSVM": "baselines",
        "WaveletNetwork": "wavelet",
    },
)
