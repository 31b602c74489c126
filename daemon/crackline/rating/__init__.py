"""From a survey's cracks to an engineer's figures: types, lane, chainage and sections.

`y_mm` is distance driven since line 0. Chainage, which may fall and which reference posts
correct, is worked out from it only for output.
"""
