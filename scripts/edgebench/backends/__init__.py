"""One folder for each toolchain; `api.backend` says what a folder provides."""
