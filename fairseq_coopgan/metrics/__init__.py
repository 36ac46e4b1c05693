"""Quality, diversity and significance. Nothing here imports fairseq or torch."""
