# Applies to every run unless --workflow-profile names another.
cores: all
scheduler: greedy  # starts fastest
# The workflow locks results/ itself and writes outputs whole, so a killed run needs no repair.
nolock: true
rerun-incomplete: true
