"""The kinds of experiment that the papers share."""
