"""The task, its datasets, and the sequence generator that fairseq calls."""
