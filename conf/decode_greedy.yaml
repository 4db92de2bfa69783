# The CTC head's best token in each frame.
search: greedy
