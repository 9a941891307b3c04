"""The default method: Gaussian processes in which the regression and each unit's drift are learnt together.

`history` describes a row by its inputs' recent past, `evidence` tunes a `kernel` on that description, and `basis`
turns the kernel into a finite set of features. `process` learns their weights while `drift` filters each unit's own
state, and `blend` weighs several such processes by their record. `design` puts them together.
"""

from softgauge.sensor.default.design import design_auto, design_gp

__all__ = ["design_auto", "design_gp"]
