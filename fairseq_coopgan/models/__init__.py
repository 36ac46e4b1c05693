"""Generators and discriminators, each with its stepper.

Letters in shapes: I inputs, L source tokens, B rows, T target tokens, W features, V vocabulary,
H attention heads, E features of a head.
"""
