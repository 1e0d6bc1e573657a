"""One function a job; the `ctgen` package exports them."""
