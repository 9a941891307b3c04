"""The default method: Gaussian processes in which the regression and each unit's drift are learnt together.

Tuning (`design`): `history` describes a row by its inputs' past, and `delays` adds sharp dead times. `evidence`
searches for the `kernel` and `warp` under which each `block` of results is most likely, and `basis` turns that kernel
into a finite set of features.

Running: a `process` learns those features' weights while `drift` filters each unit's own state, and `blend` weighs
several processes by their record.
"""

from softgauge.sensor.default.design import design_auto, design_gp

__all__ = ["design_auto", "design_gp"]
