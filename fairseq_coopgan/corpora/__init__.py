"""The papers' corpora: where they come from, and how the papers prepared them."""
