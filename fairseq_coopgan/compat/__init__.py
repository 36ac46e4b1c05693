"""Every patch to fairseq, one a function, each with its reason."""
