"""Decoders, written once against the stepper. Nothing here imports fairseq.

Letters in shapes: I inputs, B rows, T tokens of a row, V vocabulary, K candidates.
An input is a source or a prompt; a row is one output, and several may share an input.
Bookkeeping is numpy on the host, and scores are torch tensors on the network's device.
"""
