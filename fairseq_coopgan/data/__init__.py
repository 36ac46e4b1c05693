"""Readers, tokenizers, data folders and the built-in corpus. Nothing here imports fairseq."""
