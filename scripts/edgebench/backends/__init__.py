"""One folder for each toolchain; `contract` says what a folder provides."""
