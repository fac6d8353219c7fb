"""Runs and supervises training processes, and moves a torch model's tensors between ranks."""
