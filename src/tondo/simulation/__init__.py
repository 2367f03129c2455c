"""Ray-traced captures whose cameras and surfaces are known exactly."""
