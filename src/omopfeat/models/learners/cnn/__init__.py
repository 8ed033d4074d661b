"""The temporal CNN. Only training imports PyTorch."""
