"""Assignment B: ACM-CNN from an empty class."""
