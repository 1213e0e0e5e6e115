"""The distributed granulation: it computes the local engine's results by passes over the workers' shards."""
