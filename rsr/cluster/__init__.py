"""The Dask backend, for tables larger than one machine. Workers run the local readers and engine on their rows.

`backend` is the entry point. `reading` loads an input as chunks on the workers and a profile on the client, and the
chunks are then encoded as shards. `engine` evaluates the searches' queries on the shards, and `recount` verifies the
result independently of it. All of them schedule tasks with `Cluster` and repartition rows with `shuffle`.
"""
