"""The model behind `MaxEntFilter`: warped columns under a mixture of Student-t components.

A table passes through three forms. *Cells* are its values as floats, with labels numbered
(`columns`, `frames`). *Points* are warped numbers beside label numbers (`layout`, `warp`), and the
mixture (`mixture`) is a density over them. The *code* is what the filter makes of points
(`rosenblatt`). `search` chooses and fits all this, and `model` answers questions with it.
"""
