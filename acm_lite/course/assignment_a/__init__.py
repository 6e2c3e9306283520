"""Assignment A: targets, augmentation and metrics."""
