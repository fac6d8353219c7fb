"""Turns a shard into batches of torch tensors."""
