"""Shared vector maths, linear algebra, metrics and significance tests."""
