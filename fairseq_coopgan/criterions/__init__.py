"""Thin fairseq adapters over objectives/ and decoding/."""
