"""The maths: tensors in, weights and losses out. Nothing here imports fairseq."""
