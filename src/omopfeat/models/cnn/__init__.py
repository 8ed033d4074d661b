"""The temporal CNN. Only `network` imports PyTorch, and only training needs it."""
