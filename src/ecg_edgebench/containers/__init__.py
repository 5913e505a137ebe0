"""Docker: the engine, the base image, a mirror for builds, and a judge in a container."""
