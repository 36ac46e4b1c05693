"""`coopgan report`: a recipe's run, as tables and a page."""
