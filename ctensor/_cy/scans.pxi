# Scans along one dim.
