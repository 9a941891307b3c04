"""The toolbox: a smelter engineer's formulas, on arrays."""
