"""Incremental maintenance of a table's rows and reduct in a state file.

`operations` has the transactions, and `updates` the four kinds of change. `delta` evaluates a change of rows from a
few similar stored rows. If that cannot verify the reduct, `repair` runs a full pass over all rows. The storage layers
are `store` (blobs), then `records`, `index` and `summary`, then `state_file`.
"""
