"""A folder for each kind: spec.py on the host; driver.py, settings.py and sensors.py on a board."""
